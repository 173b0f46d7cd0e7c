// A map's topics in the panel, nested under their broad topics.

import { createElement, formatInteger, formatPercent } from "./dom.js";
import { buildSelectionState, createLink, isStudy, metadata } from "./state.js";
import { findTopic, renderMapButtons, renderTopicButtons } from "./topic_edits.js";

export function renderTopicList(map) {
  const topics = [...map.topics, ...map.broad_topics];
  const childrenByParent = Map.groupBy(
    topics.filter((topic) => topic.size > 0).sort((a, b) => b.share - a.share),
    (topic) => topic.parent,
  );
  const maxShare = Math.max(...map.topics.map((topic) => topic.share));
  const renderSubtrees = (parent, depth) =>
    (childrenByParent.get(parent) ?? []).map((topic) => [
      renderTopicRow(map, topic, depth, maxShare),
      renderSubtrees(topic.topic, depth + 1),
    ]);
  const hiddenTopics = topics.filter((topic) => topic.hidden && !findTopic(map, topic.parent)?.hidden);
  const title = !isStudy() ? "Topics" : `${map.kind === "text" ? "Topics" : "Groups"} · ${map.name}`;
  return createElement(
    "section",
    null,
    createElement("h3", null, title),
    map.kind === "text" && renderMapButtons(map),
    createElement("ul.rows.topics", null, renderSubtrees(null, 0)),
    hiddenTopics.length > 0 && [
      createElement("h3", null, "Hidden"),
      createElement(
        "ul.rows.hidden-topics",
        null,
        hiddenTopics.map((topic) => renderTopicRow(map, topic, 0, maxShare)),
      ),
    ],
  );
}

function renderTopicRow(map, topic, depth, maxShare) {
  const keywords = topic.named ? topic.keywords : topic.keywords.filter((word) => !topic.label.includes(word));
  const about = topic.leaves ? "" : keywords.slice(0, 6).join(", ");
  const style = { "--item-color": topic.color, "--share": topic.share / maxShare };
  return createElement(
    topic.leaves ? "li.broad" : "li",
    { "data-map": map.name, "data-topic": topic.topic, style: { "--depth": depth } },
    createLink(
      ".row",
      buildSelectionState({ map: map.name, topics: [topic.topic] }),
      null,
      !topic.leaves && createElement("i.square", { style }),
      createElement(
        "span.flex-grow",
        null,
        createElement("span.name", null, topic.label),
        about && createElement("span.about", { title: about }, about),
      ),
      !topic.hidden &&
        createElement(
          "span.count",
          { title: `${formatInteger(topic.size)} ${metadata.info.noun}s` },
          isStudy() ? formatPercent(topic.share) : formatInteger(topic.size),
          !topic.leaves && createElement("i.share", { style }),
        ),
    ),
    createElement(".tools", null, renderTopicButtons(map, topic)),
  );
}
