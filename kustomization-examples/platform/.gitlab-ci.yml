# Shows each environment's errors and diff on a merge request, and publishes on merge. It needs two CI/CD variables:
#   KRM_EXPAND_RELEASES  https://github.com/OWNER/NAME/releases/download, or a mirror of it
#   PUBLISH_TOKEN        a protected and masked access token that may push to the branches nonprod and prod
variables:
  KRM_EXPAND_VERSION: 0.3.0
  GIT_DEPTH: 0

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  # A job needs a shell, git and curl, which the images of krm-expand lack.
  image: buildpack-deps:bookworm-scm
  before_script:
    - curl --fail --silent --show-error --location "$KRM_EXPAND_RELEASES/v$KRM_EXPAND_VERSION/install.sh" --output /tmp/install.sh
    - bash /tmp/install.sh /usr/local/bin

check:
  stage: test
  parallel:
    matrix:
      - ENVIRONMENT: [dev, nonprod, prod]
  script:
    - krm-expand test package
    - krm-expand check --strict --format gitlab --cluster "clusters/$ENVIRONMENT" >code-quality.json
  artifacts:
    reports:
      codequality: code-quality.json

diff:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  parallel:
    matrix:
      - ENVIRONMENT: [dev, nonprod, prod]
  script:
    - krm-expand diff --enforce --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --cluster "clusters/$ENVIRONMENT"

publish:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  parallel:
    matrix:
      - ENVIRONMENT: [nonprod, prod] # The sidecar serves dev.
  # One publish at a time, since one of an older commit would be refused.
  resource_group: $ENVIRONMENT
  variables:
    # git takes the token from the environment, so that it is in no file and no command line.
    GIT_CONFIG_COUNT: 1
    GIT_CONFIG_KEY_0: credential.helper
    GIT_CONFIG_VALUE_0: '!answer() { echo username=publish; echo "password=$$PUBLISH_TOKEN"; }; answer'
  script:
    - krm-expand publish git --check --repo "$CI_PROJECT_URL.git" --branch "$ENVIRONMENT" --cluster "clusters/$ENVIRONMENT"
