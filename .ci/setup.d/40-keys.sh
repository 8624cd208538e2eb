# SoftHSM and a Vault dev server, for keys by URI. Tests start their own.
apt_install softhsm2 opensc
if [ ! -x "$CI_TOOLS/vault/bin/vault" ]; then
  micromamba create -y -q -p "$CI_TOOLS/vault" -c conda-forge vault
fi
export PATH="$PATH:$CI_TOOLS/vault/bin"
# PKCS#11 is behind a build tag, and the tests that need it would not exist without.
export GOFLAGS="$(go env GOFLAGS) -tags=pkcs11"
