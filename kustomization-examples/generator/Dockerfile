FROM localhost/krm-expand:0.3.0
COPY definitions /definitions
