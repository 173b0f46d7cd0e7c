// Aggregates a map's finest layer into coarser ones. Layer l has 2^l x 2^l nodes.

/** The most topics that the whole map labels. With more, it labels their broad topics. */
const MAX_OVERVIEW_TOPICS = 24;

export class Lattice {
  /** `map` is the response of /api/map: depth, and the counts and node_topics of the finest layer. */
  constructor(map) {
    Object.assign(this, { map, depth: map.depth, layers: new Map(), shapes: new Map() });
  }

  /** Return each topic's label anchor and outline path on `layer`. */
  getRegions(layer) {
    const regions = this.map.regions[layer] ?? this.map.regions[this.depth];
    if (!this.shapes.has(regions))
      this.shapes.set(
        regions,
        regions.map(({ anchor, outline }) => ({ anchor, shape: buildPath(outline) })),
      );
    return this.shapes.get(regions);
  }

  /** Return the outline path of each broad topic, by id. */
  getBroadShapes() {
    this.broadShapes ??= new Map(this.map.broad_topics.map(({ topic, region }) => [topic, buildPath(region.outline)]));
    return this.broadShapes;
  }

  /** Return the topics of the deepest level of the tree that has few enough labels for `zoom`. */
  getTopicLevel(zoom) {
    const topics = [...this.map.topics, ...this.map.broad_topics].filter((topic) => topic.size > 0);
    const children = Map.groupBy(topics, (topic) => topic.parent);
    let level = children.get(null) ?? [];
    while (level.some((topic) => topic.leaves)) {
      const nextLevel = level.flatMap((topic) => children.get(topic.topic) ?? topic);
      if (nextLevel.length > MAX_OVERVIEW_TOPICS * zoom ** 2) break;
      level = nextLevel;
    }
    return level;
  }

  getAncestor(node, layer, fromLayer = this.depth) {
    const shift = fromLayer - layer;
    return (((node >> fromLayer) >> shift) << layer) + ((node & ((1 << fromLayer) - 1)) >> shift);
  }

  /** Sum finest-layer `values` by node of `layer`. With `nodes`, `values` is sparse and `nodes` holds its indices. */
  sumByNode(values, layer, nodes) {
    const sums = new Float64Array(4 ** layer);
    values.forEach((value, index) => (sums[this.getAncestor(nodes ? nodes[index] : index, layer)] += value));
    return sums;
  }

  /** Return the count, weight, majority topic and centroid of each node of `layer`. */
  getLayerStats(layer) {
    if (!this.layers.has(layer)) this.layers.set(layer, this.computeLayerStats(layer));
    return this.layers.get(layer);
  }

  computeLayerStats(layer) {
    const { counts: finestCounts, weights, node_topics: nodeTopics } = this.map;
    const side = 2 ** this.depth;
    const counts = this.sumByNode(finestCounts, layer);
    const computeCentroids = (getCoordinate) =>
      this.sumByNode(
        finestCounts.map((count, node) => (count * (getCoordinate(node) + 0.5)) / side),
        layer,
      ).map((sum, node) => sum / counts[node]);
    const topics = new Int32Array(counts.length).fill(-1);
    const [votes, maxVotes] = [new Map(), new Float64Array(counts.length)];
    nodeTopics.forEach((topic, node) => {
      const parent = this.getAncestor(node, layer);
      const key = topic * counts.length + parent;
      const total = (votes.get(key) ?? 0) + finestCounts[node] + 1e-6;
      votes.set(key, total);
      if (total > maxVotes[parent]) [maxVotes[parent], topics[parent]] = [total, topic];
    });
    const nonzeroCounts = counts.filter((count) => count > 0).sort();
    return {
      counts,
      topics,
      weights: weights ? this.sumByNode(weights, layer) : counts,
      x: computeCentroids((node) => node % side),
      y: computeCentroids((node) => Math.floor(node / side)),
      // Scale marks by high quantiles, so that a few large nodes do not shrink all other marks.
      referenceCount: nonzeroCounts[Math.floor(nonzeroCounts.length * 0.96)] ?? 1,
      maxCount: nonzeroCounts[Math.floor(nonzeroCounts.length * 0.995)] ?? 1,
      hasEmpty: nonzeroCounts.length < counts.length,
    };
  }

  /** Return the descendants on `layer` of `nodes` on `fromLayer`. */
  getDescendants(nodes, fromLayer, layer) {
    const ancestors = new Set(nodes);
    return Array.from({ length: 4 ** layer }, (_, node) => node).filter((node) =>
      ancestors.has(this.getAncestor(node, fromLayer, layer)),
    );
  }
}

function buildPath(polygons) {
  const path = new Path2D();
  for (const polygon of polygons) {
    for (let index = 0; index < polygon.length; index += 2)
      path[index ? "lineTo" : "moveTo"](polygon[index], polygon[index + 1]);
    path.closePath();
  }
  return path;
}
