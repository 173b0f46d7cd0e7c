// Renders one row, as a list item or in full.

import { captureInputError, getJson, postJson } from "./api.js";
import { fetchCodebooks, renderCodebooks } from "./codes.js";
import { renderLegendKey } from "./colorings.js";
import { createElement, createIcon, highlightSpans, truncateText } from "./dom.js";
import { NO_QUERY, buildSelectionState, createLink, getCurrentTextField, isStudy, metadata, state } from "./state.js";

export const renderSimilarLink = (id, fieldName, ...children) =>
  createLink(
    ".button.small",
    { ...NO_QUERY, syntax: null, like: id, view: null, on: isStudy() ? fieldName : null },
    null,
    children.length ? children : "More like this",
  );

export const renderFieldSummary = (id, fields) => {
  const fieldTexts = Object.entries(fields).map(
    ([name, value]) => `${truncateText(name, 20)}: ${truncateText(value, 32)}`,
  );
  const text = [...(isStudy() && fieldTexts.length ? [] : [truncateText(id, 28)]), ...fieldTexts].join(" · ");
  return createElement("p.facts", { title: text }, text);
};

export function renderRowItem({ id, texts, fields }) {
  const parts = Object.entries(texts).map(([name, { title, text }]) =>
    isStudy()
      ? createElement("span.answer", null, metadata.info.texts.length > 1 && createElement("small", null, name), text)
      : [title && createElement("strong", null, title), text && createElement("span.excerpt", null, text)],
  );
  const placeholder = metadata.info.texts.length
    ? createElement("span.muted", null, "No text")
    : createElement("strong", null, `Respondent ${id}`);
  return createElement(
    "li",
    { "data-id": id },
    createLink(".document-link", { doc: id }, null, parts.length ? parts : placeholder),
    renderFieldSummary(id, fields),
  );
}

/** Render a row's text, in which `passage`, as [start, end], stands out unless it is all of it. */
function renderText({ text, spans, masked, offset }, passage) {
  const codePoints = Array.from(text.replaceAll("\f", "\n"));
  const renderRange = (low, high) => dimMaskedSpans(codePoints, spans, masked, low, high);
  const [start, end] = passage?.map((value) => Math.max(0, value - offset)) ?? [0, codePoints.length];
  if (![...codePoints.slice(0, start), ...codePoints.slice(end)].join("").trim())
    return renderRange(0, codePoints.length);
  return [
    renderRange(0, start),
    createElement("span.passage", null, renderRange(start, end)),
    renderRange(end, codePoints.length),
  ];
}

/** Highlight `spans` from `low` to `high`, and dim the sorted `masked` spans. Offsets are in code points. */
function dimMaskedSpans(codePoints, spans, masked, low, high) {
  const overlapping = masked.filter(([from, to]) => to > low && from < high);
  const cuts = [low, ...overlapping.flat().map((cut) => Math.min(high, Math.max(low, cut))), high];
  return cuts.slice(1).map((end, index) => {
    const start = cuts[index];
    const localSpans = spans
      .filter(([from, to]) => to > start && from < end)
      .map(([from, to]) => [from - start, to - start]);
    const parts = highlightSpans(codePoints.slice(start, end).join(""), localSpans);
    return index % 2 ? createElement("span.masked", null, parts) : parts;
  });
}

export async function renderDocument() {
  const backLink = createLink(".button.quiet", { doc: null, part: null }, null, createIcon("back"), "Back");
  const query = state.view === "words" ? state.word : state.q?.slice(0, 300);
  const isPassageValid = state.part?.[0] === state.doc && [1, 2].every((i) => Number.isInteger(state.part[i]));
  const passage = isPassageValid ? state.part.slice(1, 3) : null;
  const row = await postJson("document", { id: state.doc, query, start: passage?.[0] }).catch(captureInputError);
  if (row.error)
    return [
      createElement("header.heading", null, backLink),
      createElement(".empty", { role: "alert" }, row.error.message),
    ];
  const maps = await Promise.all(metadata.info.maps.map(({ name }) => getJson("map", { map: name })));
  const topics = maps.map((map) => {
    const topic = map.topics[row.topics[map.name]];
    const label = topic && (isStudy() ? `${map.name}: ${topic.label}` : topic.label);
    const confidence = row.confidences[map.name];
    const confidenceText = confidence !== undefined && `${Math.round(confidence * 100)}% confidence`;
    return (
      topic &&
      createLink(
        ".chip",
        buildSelectionState({ map: map.name, topics: [topic.topic] }),
        { title: [label, confidenceText].filter(Boolean).join(" · ") },
        renderLegendKey(topic.color, label, "square"),
      )
    );
  });
  const title = isStudy() ? `Respondent ${row.id}` : row.texts[getCurrentTextField().name]?.title || row.id;
  const renderTextSection = ([name, content]) =>
    createElement(
      "section",
      null,
      isStudy() &&
        createElement(
          ".line",
          null,
          createElement("h3", { title: metadata.info.texts.find((textField) => textField.name === name).title }, name),
          renderSimilarLink(row.id, name),
        ),
      content.offset > 0 && createElement("p.muted", null, "The text starts earlier. An export has all of it."),
      createElement("p.full", { dir: "auto" }, renderText(content, name === getCurrentTextField().name ? passage : null)),
      content.masked.length > 0 && createElement("p.muted", null, "Grey text is searchable, but does not shape the map."),
      content.cut && createElement("p.muted", null, "The text goes on. An export has all of it."),
    );
  const fields = Object.entries(row.fields).map(([name, value]) => [
    createElement("dt", null, name),
    createElement("dd", null, value),
  ]);
  const codebooks = await fetchCodebooks(row.id);
  const isReviewing = state.view === "coding" && codebooks.length > 0;
  const texts = Object.entries(row.texts).filter(([name]) => !isReviewing || codebooks[0].maps.includes(name));
  return createElement(
    isReviewing ? "article.reader.reviewing" : "article.reader",
    { "data-id": row.id },
    createElement(
      "header.heading",
      null,
      createElement(".line.spread", null, backLink, !isStudy() && renderSimilarLink(row.id)),
      createElement("h2", null, title),
      !isReviewing && createElement(".chips", null, topics),
    ),
    texts.map(renderTextSection),
    renderCodebooks(codebooks, row.id),
    fields.length > 0 &&
      createElement(
        "section",
        null,
        createElement("h3", null, isStudy() ? "All answers" : "Columns"),
        createElement("dl.fields", null, fields),
      ),
  );
}
