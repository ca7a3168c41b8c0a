FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --uid 10001 --create-home feedskew \
    && install --directory --owner feedskew /stack

USER feedskew
# The installed package is read-only, so compiled loops are kept here.
ENV NUMBA_CACHE_DIR=/home/feedskew/numba
WORKDIR /stack
ENTRYPOINT ["feedskew"]
