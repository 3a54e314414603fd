# The image of train-job.yaml. Its context is the folder client:
#   docker build -f deploy/train.Dockerfile -t posenc-train client
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}
COPY python /tmp/posenc
RUN pip install --no-cache-dir "/tmp/posenc[torch]"
COPY examples/torchrun/train.py /app/
