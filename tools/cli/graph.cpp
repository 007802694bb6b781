#include "graph.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include <latchbus/key_template.hpp>
#include <latchbus/topic.hpp>

#include "common/json_object.hpp"
#include "common/text.hpp"

namespace latchbus::tools::cli {
namespace {

std::string type_label(const std::string& type) { return type.empty() ? "bytes" : type; }

std::string signature_of(const ServiceStats& service) {
  return type_label(service.request_type) + " -> " + type_label(service.reply_type);
}

std::string type_json(const std::string& type) { return type.empty() ? "null" : quote(type); }

template <class Item, class Convert>
std::string json_array_of(const std::vector<const Item*>& items, Convert&& convert) {
  std::vector<std::string> elements;
  elements.reserve(items.size());
  for (const Item* const item : items) elements.push_back(convert(*item));
  return json_array(elements);
}

std::string publisher_json(const PublisherStats& publisher) {
  return JsonObject()
      .text("key", publisher.key)
      .json("type", type_json(publisher.type))
      .boolean("exclusive", publisher.exclusive)
      .boolean("template", publisher.has_template)
      .str();
}

std::string service_json(const ServiceStats& service) {
  return JsonObject()
      .text("service", service.name)
      .json("request_type", type_json(service.request_type))
      .json("reply_type", type_json(service.reply_type))
      .str();
}

/// Takes the first level off a key or a pattern.
std::string_view pop_level(std::optional<std::string_view>& rest) {
  const std::size_t slash = rest->find('/');
  const std::string_view level = rest->substr(0, slash);
  rest = slash != std::string_view::npos ? std::optional(rest->substr(slash + 1)) : std::nullopt;
  return level;
}

/// A pattern that takes every key that the template can make.
std::string pattern_for_template(const std::string& text) {
  const KeyTemplate parsed(text);
  std::string marked;
  for (const KeyTemplate::Placeholder& each : parsed.placeholders())
    marked.append(each.before).append(each.spans_levels ? "#" : "+");
  marked += parsed.ending();
  std::vector<std::string> levels;
  for (std::optional<std::string_view> rest = marked; rest;) {
    const std::string_view level = pop_level(rest);
    if (level.find('#') != std::string_view::npos) {
      levels.emplace_back("#");
      break;
    }
    levels.emplace_back(level.find('+') != std::string_view::npos ? "+" : level);
  }
  return joined(levels, "/");
}

/// Whether some key is taken by both patterns.
bool patterns_overlap(std::string_view first, std::string_view second) {
  std::optional<std::string_view> left = first;
  std::optional<std::string_view> right = second;
  while (left != "#" && right != "#") {
    if (!left || !right) return left == right;
    const std::string_view one = pop_level(left);
    const std::string_view other = pop_level(right);
    if (one != other && one != "+" && other != "+") return false;
  }
  return true;
}

/// Builds a digraph whose vertices have numbers for names, so that users' text is only in labels.
class Digraph {
 public:
  std::string add_vertex(const std::vector<std::string>& lines, std::string_view style) {
    std::string name = 'v' + std::to_string(vertex_count_++);
    text_.append("  ").append(name).append(" [label=\"");
    for (std::size_t line = 0; line < lines.size(); ++line)
      text_.append(line != 0 ? "\\n" : "").append(escaped(lines[line]));
    text_.append("\", ").append(style).append("];\n");
    return name;
  }

  /// Only once for each pair.
  void add_edge(const std::string& from, const std::string& to) {
    if (edges_.emplace(from, to).second)
      text_.append("  ").append(from).append(" -> ").append(to).append(";\n");
  }

  [[nodiscard]] std::string str() const {
    return "digraph latchbus {\n  rankdir=LR;\n" + text_ + "}\n";
  }

 private:
  /// In a label, a backslash starts an escape and an ampersand starts an entity.
  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : printable(text)) {
      if (letter == '"' || letter == '\\') result += '\\';
      result += letter;
      if (letter == '&') result += "amp;";
    }
    return result;
  }

  std::string text_;
  std::size_t vertex_count_ = 0;
  std::set<std::pair<std::string, std::string>> edges_;
};

/// The vertices of the keys that are published, and of the patterns that take none of them.
class KeyVertices {
 public:
  explicit KeyVertices(Digraph& graph) : graph_(graph) {}

  const std::string& of(const PublisherStats& publisher) {
    const auto [vertex, is_new] =
        (publisher.has_template ? templates_ : keys_).try_emplace(publisher.key);
    if (is_new)
      vertex->second = graph_.add_vertex({publisher.key, type_label(publisher.type)}, "shape=box");
    return vertex->second;
  }

  /// Call it once every publisher has its vertex.
  const std::vector<std::string>& taken_by(const std::string& pattern) {
    const auto [entry, is_new] = patterns_.try_emplace(pattern);
    std::vector<std::string>& vertices = entry->second;
    if (!is_new) return vertices;
    // Less its last slash, since a/# takes a too.
    std::string prefix = pattern.substr(0, pattern.find_first_of("+#"));
    if (prefix.ends_with('/')) prefix.pop_back();
    for (auto key = keys_.lower_bound(prefix); key != keys_.end() && key->first.starts_with(prefix);
         ++key) {
      if (matches(pattern, key->first)) vertices.push_back(key->second);
    }
    for (const auto& [text, vertex] : templates_) {
      if (patterns_overlap(pattern, pattern_for_template(text))) vertices.push_back(vertex);
    }
    if (vertices.empty())
      vertices.push_back(graph_.add_vertex({pattern}, "shape=box, style=dashed"));
    return vertices;
  }

 private:
  Digraph& graph_;
  std::map<std::string, std::string> keys_;
  std::map<std::string, std::string> templates_;
  std::map<std::string, std::vector<std::string>> patterns_;
};

}  // namespace

Graph::Graph(const Bus& bus) : bus_name_(bus.name()), stats_(bus.stats()) {
  std::erase_if(stats_.processes,
                [&](const ProcessStats& each) { return each.id == bus.writer_id(); });
  std::ranges::sort(stats_.processes, {}, [](const ProcessStats& each) {
    return std::tie(each.name, each.pid, each.id);
  });
  // A node that came while the figures were being gathered has roles but no entry, and is left out.
  std::unordered_map<WriterId, Roles> roles;
  for (const PublisherStats& each : stats_.publishers)
    roles[each.process].publishes.push_back(&each);
  for (const SubscriberStats& each : stats_.subscribers) {
    for (const std::string& pattern : each.patterns)
      roles[each.process].subscribes.push_back(&pattern);
  }
  for (const ServiceStats& service : stats_.services) {
    for (const ServerStats& each : service.servers) roles[each.process].serves.push_back(&service);
    for (const ClientStats& each : service.clients) roles[each.process].calls.push_back(&service);
  }
  for (const ProcessStats& process : stats_.processes)
    nodes_.emplace_back(std::move(roles[process.id])).node = &process;
}

std::vector<std::string> Graph::lines() const {
  std::vector<std::string> all;
  for (const Roles& roles : nodes_) {
    const std::string node =
        quote_if_needed(roles.node->name) + '\t' + std::to_string(roles.node->pid);
    const std::size_t before = all.size();
    const auto add = [&](const std::string& role, const std::string& name,
                         const std::string& type) {
      all.push_back(joined({node, role, quote_if_needed(name)}, "\t"));
      if (!type.empty()) all.back().append("\t").append(printable(type));
    };
    for (const PublisherStats* const each : roles.publishes)
      add("publishes", each->key, type_label(each->type) + (each->exclusive ? " (exclusive)" : ""));
    for (const std::string* const pattern : roles.subscribes) add("subscribes", *pattern, "");
    for (const ServiceStats* const each : roles.serves)
      add("serves", each->name, signature_of(*each));
    for (const ServiceStats* const each : roles.calls)
      add("calls", each->name, signature_of(*each));
    if (all.size() == before) all.push_back(node);
  }
  return all;
}

std::string Graph::json() const {
  std::vector<std::string> nodes;
  nodes.reserve(nodes_.size());
  for (const Roles& roles : nodes_) {
    nodes.push_back(JsonObject()
                        .text("name", roles.node->name)
                        .json("pid", std::to_string(roles.node->pid))
                        .json("publishes", json_array_of(roles.publishes, publisher_json))
                        .json("subscribes", json_array_of(roles.subscribes, quote))
                        .json("serves", json_array_of(roles.serves, service_json))
                        .json("calls", json_array_of(roles.calls, service_json))
                        .str());
  }
  return JsonObject().text("bus", bus_name_).json("nodes", json_array(nodes)).str();
}

std::string Graph::dot() const {
  Digraph graph;
  KeyVertices keys(graph);
  std::unordered_map<const ServiceStats*, std::string> services;
  for (const ServiceStats& each : stats_.services)
    services[&each] = graph.add_vertex({each.name, signature_of(each)}, "shape=hexagon");
  std::vector<std::string> vertices;
  for (const Roles& roles : nodes_) {
    const std::string& node = vertices.emplace_back(graph.add_vertex(
        {roles.node->name, "pid " + std::to_string(roles.node->pid)}, "shape=ellipse"));
    for (const PublisherStats* const each : roles.publishes) graph.add_edge(node, keys.of(*each));
    for (const ServiceStats* const each : roles.calls) graph.add_edge(node, services[each]);
    for (const ServiceStats* const each : roles.serves) graph.add_edge(services[each], node);
  }
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    for (const std::string* const pattern : nodes_[index].subscribes) {
      for (const std::string& key : keys.taken_by(*pattern)) graph.add_edge(key, vertices[index]);
    }
  }
  return graph.str();
}

}  // namespace latchbus::tools::cli
