# The console's script is served as written, so its types are in comments.
"$PROVISO_TEST_NODE_MODULES/.bin/tsc" --allowJs --checkJs --noEmit --strict --target es2023 --lib es2023,dom,dom.iterable internal/console/assets/console.js
