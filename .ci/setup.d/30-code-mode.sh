# The compiler that checks declarations, and GitHub's spec to declare and search.
npm_install typescript@7.1.2 @octokit/openapi@24.0.0
