# A browser for the console's tests, and the accessibility checker that they run in it.
apt_install chromium
npm_install axe-core@4.14.1
