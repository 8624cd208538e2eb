# SeaweedFS, an S3-compatible server for the log's export. The tests start their own, on loopback.
if [ ! -x "$CI_TOOLS/seaweedfs/bin/weed" ]; then
  micromamba create -y -q -p "$CI_TOOLS/seaweedfs" -c conda-forge seaweedfs
fi
export PATH="$PATH:$CI_TOOLS/seaweedfs/bin"
