// The bundler imports these files as their text.
declare module "*.yaml" {
  const text: string;
  export default text;
}

declare module "*.star" {
  const text: string;
  export default text;
}
