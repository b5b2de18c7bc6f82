# Not yet run on GitHub. .ci/release lints it, and runs its script on this project's wheel.
name: retrysafe
description: Install retrysafe from a wheel, run it, and keep its reports

inputs:
  wheel:
    description: The path or URL of a wheel from packaging/build
    required: true
  args:
    description: The arguments, one on each line. No shell reads them, so they need no quotes
    default: run
  artifact:
    description: The name of the artifact that keeps the folder `reports`
    default: retrysafe-reports

runs:
  using: composite
  steps:
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        WHEEL: ${{ inputs.wheel }}
        ARGS: ${{ inputs.args }}
    - uses: actions/upload-artifact@v4
      if: always()
      with:
        name: ${{ inputs.artifact }}
        path: reports
        if-no-files-found: ignore
