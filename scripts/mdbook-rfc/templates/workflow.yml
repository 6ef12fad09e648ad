name: RFCs

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Set the repository variable MDBOOK_RFC_GIT to the git URL from which you installed the toolkit.
      - run: cargo install --locked --git "${SOURCE:?set the variable MDBOOK_RFC_GIT}" mdbook-rfc
        env:
          SOURCE: ${{ vars.MDBOOK_RFC_GIT }}
      - run: mdbook-rfc check --all-tests --fresh --book {book}
