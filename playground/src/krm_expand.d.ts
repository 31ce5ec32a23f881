// The exports of `src/playground/`, which says what each does. They are declared here so that the page can be
// checked without a build of the module.
export default function init(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
export function render(files: string): string;
export function crd(files: string): string;
export function diff(oldOutput: string, newOutput: string): string;
export function explain(files: string, line: number): string | undefined;
export function for_kustomize(files: string): string;
export function expands_into(files: string, output: string): boolean;
export function follow_scripts(listener: {
  register(file: string, line: number, column: number): number;
  reach(place: number | undefined): void;
}): void;
