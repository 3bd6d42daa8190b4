# The bundled trainers. Built from the repository's root by `make images`.
ARG BASE=docker.io/library/python:3.11-slim

FROM $BASE AS lists
COPY pyproject.toml /
RUN python -c 'import tomllib; project = tomllib.load(open("/pyproject.toml", "rb"))["project"]; \
    print(*project["dependencies"], sep="\n", file=open("/core.txt", "w")); \
    print(*project["optional-dependencies"]["trainer"], sep="\n", file=open("/trainer.txt", "w"))'

# These steps are the operator's, so that the two images share their layers.
FROM $BASE
ARG PIP_EXTRA_INDEX_URL
ARG PIP_FIND_LINKS
ENV PATH=/opt/evosearch/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /usr/src/evosearch
COPY constraints.txt .
COPY --from=lists /core.txt .
RUN python -m venv /opt/evosearch && pip install --constraint constraints.txt --requirement core.txt

# On Linux, pip's torch brings its own CUDA libraries. The node supplies only the driver, which for CUDA 13 must
# be 580 or later. For older ones, name another build: TORCH_INDEX_URL=https://download.pytorch.org/whl/cu126.
ARG TORCH_INDEX_URL
RUN [ -z "$TORCH_INDEX_URL" ] || PIP_FIND_LINKS= PIP_EXTRA_INDEX_URL= \
    pip install --index-url "$TORCH_INDEX_URL" "$(grep '^torch==' constraints.txt)"
COPY --from=lists /trainer.txt .
RUN pip install --constraint constraints.txt --requirement trainer.txt

COPY . .
RUN pip install --no-deps .

WORKDIR /
USER 65532:65532
# Libraries ask for the name of the user, which has no entry in /etc/passwd. GKE mounts the driver at that path.
ENV HOME=/tmp USER=evosearch LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENTRYPOINT ["evosearch-trainer"]
CMD ["--help"]
