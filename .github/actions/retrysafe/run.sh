#!/usr/bin/env bash
# Installs WHEEL, and runs retrysafe with each line of ARGS as one argument. Exits as retrysafe does.
set -euo pipefail

# pipx would take any other word for a package's name, and install a stranger's package.
if [[ $WHEEL != *.whl* ]]; then
  echo "error: the input 'wheel' must be the path or URL of a .whl file" >&2
  exit 2
fi
home=$(mktemp -d "$RUNNER_TEMP/retrysafe.XXXXXX")
PIPX_HOME=$home PIPX_BIN_DIR=$home/bin pipx install --quiet -- "$WHEEL"
echo "$home/bin" >>"$GITHUB_PATH"

arguments=()
while read -r line; do
  [[ -z $line ]] || arguments+=("$line")
done <<<"$ARGS"
exec "$home/bin/retrysafe" "${arguments[@]}"
