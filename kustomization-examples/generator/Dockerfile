FROM localhost/krm-expand:0.2.0
COPY definitions /definitions
