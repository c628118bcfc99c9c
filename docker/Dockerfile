# From the repository's root: docker build -f docker/Dockerfile -t lielearn .
ARG BASE=python:3.15-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/opt/lielearn UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1 \
    UV_COMPILE_BYTECODE=1 UV_FROZEN=1 UV_NO_DEV=1 UV_NO_EDITABLE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --quiet --extra valkey --no-install-project
COPY . .
# Kernels are cached by their source's path, so -I keeps Python from finding the copy here.
RUN /opt/uv/bin/uv sync --quiet --extra valkey \
    && install docker/entrypoint docker/healthcheck docker/make-secrets /opt/lielearn/bin \
    && NUMBA_CACHE_DIR=/opt/lielearn/kernels /opt/lielearn/bin/entrypoint \
        /opt/lielearn/bin/python -I -c "from lielearn_service.warm_up import warm_up; warm_up()"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /tmp --no-create-home lielearn \
    && install -d -o lielearn -g lielearn -m 700 /data \
    && install -d -o lielearn -g lielearn -m 750 /secrets
COPY --from=build /opt/lielearn /opt/lielearn
# A replica is one process on one core; BLAS threads would only take turns with it.
ENV PATH=/opt/lielearn/bin:$PATH OMP_NUM_THREADS=1 PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/tmp/kernels \
    LIELEARN_HOST=0.0.0.0 LIELEARN_PORT=8000 LIELEARN_DATA_DIR=/data
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=3m CMD ["healthcheck"]
ENTRYPOINT ["entrypoint"]
CMD ["lielearn", "serve"]
