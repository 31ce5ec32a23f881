FROM localhost/krm-expand:0.1.0
COPY definitions /definitions
