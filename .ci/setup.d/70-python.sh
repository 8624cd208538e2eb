# gVisor, and the machine's Python with pandas, for scripts in Python.
apt_install runsc python3 python3-pandas
