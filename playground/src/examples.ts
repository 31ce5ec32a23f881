// The examples to pick from. Their files are those of `kustomization-examples/`.
import kroParents from "../../kustomization-examples/kro/pool.yaml";
import kroDefinition from "../../kustomization-examples/kro/rgd.yaml";
import bucket from "../../kustomization-examples/platform/package/bucket.yaml";
import common from "../../kustomization-examples/platform/package/common.yaml";
import objects from "../../kustomization-examples/platform/package/lib/objects.star";
import projectModule from "../../kustomization-examples/platform/package/project.star";
import project from "../../kustomization-examples/platform/package/project.yaml";
import projectParents from "../../kustomization-examples/platform/package/tests/project/input.yaml";
import platformValues from "../../kustomization-examples/platform/package/tests/values.yaml";
import webServiceParents from "../../kustomization-examples/platform/package/tests/web-service-v2/input.yaml";
import webService from "../../kustomization-examples/platform/package/web-service.yaml";
import queue from "../../kustomization-examples/python-hook/definition.yaml";
import queueModule from "../../kustomization-examples/python-hook/queue.star";
import queueParents from "../../kustomization-examples/python-hook/queues.yaml";
import webApp from "../../kustomization-examples/quickstart/resources/definition.yaml";
import webAppParents from "../../kustomization-examples/quickstart/resources/hello.yaml";
import type { State } from "./state";

const NO_VALUES = `apiVersion: krm-expand.dev/v1alpha1
kind: ExpandConfig
metadata:
  name: values
spec:
  # Templates read \${values.NAME}.
  values: {}
`;

function example(definition: Record<string, string>, parents: string, values = NO_VALUES): State {
  const files = Object.entries(definition).map(([name, text]) => ({ name, text }));
  return { definition: files, parents, values, pinned: null, view: "children" };
}

export const FIRST_EXAMPLE = example({ "definition.yaml": webApp }, webAppParents);

export const BLANK = example({ "definition.yaml": "" }, "");

export const EXAMPLES = new Map<string, State>([
  ["A small web app", FIRST_EXAMPLE],
  [
    "A web service, with Kubernetes types",
    example({ "web-service.yaml": webService, "common.yaml": common }, webServiceParents, platformValues),
  ],
  [
    "A project, in Starlark",
    example(
      {
        "project.yaml": project,
        "project.star": projectModule,
        "lib/objects.star": objects,
        "bucket.yaml": bucket,
        "common.yaml": common,
      },
      projectParents,
      platformValues,
    ),
  ],
  ["A ported Python hook", example({ "definition.yaml": queue, "queue.star": queueModule }, queueParents)],
  ["A kro definition, unchanged", example({ "rgd.yaml": kroDefinition }, kroParents)],
]);
