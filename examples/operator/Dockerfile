FROM scratch
COPY operator /operator
ENTRYPOINT ["/operator"]
