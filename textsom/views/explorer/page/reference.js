// Renders the OpenAPI description. FastAPI's built-in pages would load scripts from a CDN.

import { createElement, getElement, renderError, setChildren } from "./dom.js";
import { getAuthorizationHeaders } from "./token.js";

const response = await fetch("openapi.json", { headers: getAuthorizationHeaders() });
const specification = await response.json();

/** Render `text`, converting Markdown backticks to code elements. */
const renderDescription = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? createElement("code", null, part) : part));

function renderType(schema = {}) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return createElement("a.plain", { href: `#${name}` }, name);
  }
  if (schema.anyOf) return schema.anyOf.map((alternative, index) => [index > 0 && " or ", renderType(alternative)]);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return ["list of ", renderType(schema.items)];
  if (schema.additionalProperties?.$ref) return ["object of ", renderType(schema.additionalProperties)];
  return schema.type ?? "any";
}

const renderFields = (entries) =>
  entries.length > 0 &&
  createElement(
    "dl.fields",
    null,
    entries.map(([name, schema]) => [
      createElement("dt", null, createElement("code", null, name)),
      createElement(
        "dd",
        null,
        createElement("span.muted", null, renderType(schema)),
        " ",
        renderDescription(schema.description),
      ),
    ]),
  );

function renderOperation(path, method, { description, parameters = [], requestBody, responses }) {
  const getJsonSchema = (part) => part?.content?.["application/json"]?.schema;
  return createElement(
    "section",
    null,
    createElement("h2", null, createElement("code", null, `${method.toUpperCase()} ${path}`)),
    createElement("p", null, renderDescription(description)),
    renderFields(parameters.map(({ name, schema }) => [name, schema])),
    createElement(
      "p.muted",
      null,
      getJsonSchema(requestBody) && ["Takes ", renderType(getJsonSchema(requestBody)), ". "],
      getJsonSchema(responses[200]) && ["Gives ", renderType(getJsonSchema(responses[200])), "."],
    ),
  );
}

const renderReference = () => [
  createElement("h1", null, `${specification.info.title} ${specification.info.version}`),
  createElement(
    "p",
    null,
    renderDescription(specification.info.description),
    " For tools, this page is also ",
    createElement("code", null, "/openapi.json"),
    ".",
  ),
  Object.entries(specification.paths).map(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => renderOperation(path, method, operation)),
  ),
  Object.entries(specification.components.schemas).map(([name, schema]) =>
    createElement(
      "section",
      { id: name },
      createElement("h2", null, name),
      createElement("p", null, renderDescription(schema.description)),
      renderFields(Object.entries(schema.properties ?? {})),
    ),
  ),
];

setChildren(getElement("reference"), response.ok ? renderReference() : renderError({ message: specification.detail }));
