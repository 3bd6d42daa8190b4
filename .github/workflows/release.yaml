# On a version tag, publishes the images and the chart to the owner's ghcr.io, and the wheel as a release.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Name the registry, which allows no capitals
        run: echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
      - name: Write the files, unless the tag is not the version
        run: |
          pip install --constraint constraints.txt hatchling
          hack/release-files "$GITHUB_REF_NAME" "$REGISTRY" dist

      - name: Make room for torch's CUDA libraries
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /usr/local/.ghcup
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Log in
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      # The label ties a package to the repository. The chart goes last, so that it never names a missing image.
      - name: Publish the images
        run: |
          flags="--push --label org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          make operator-image DOCKER="docker buildx" BUILD_FLAGS="$flags --platform linux/amd64,linux/arm64"
          make trainer-image DOCKER="docker buildx" BUILD_FLAGS="$flags --platform linux/amd64"
      - name: Publish the chart and the wheel
        run: |
          helm push dist/evosearch-*.tgz "oci://$REGISTRY/charts"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag \
            --notes "See $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md"
