#include "collector/store/frame_page.hpp"

#include <tuple>

#include "collector/store/sources.hpp"

namespace prof::store {
namespace {

constexpr std::tuple kColumns(&FrameNode::function, &FrameNode::file, &FrameNode::line,
                              &FrameNode::module, &FrameNode::offset, &FrameNode::is_inlined);

template <class Visit>
void for_each_column(Visit visit) {
  std::apply([&](auto... column) { (visit(column), ...); }, kColumns);
}

}  // namespace

void FramePage::write(const sqlite::Database& database, BlobWriter& blobs, FrameId first,
                      std::span<const FrameNode> nodes) {
  blobs.put_number(nodes.size());
  blobs.put_column(nodes.size(),
                   [&](std::size_t i) { return number(first) + i - number(nodes[i].parent); });
  for_each_column([&](auto column) {
    blobs.put_column(nodes.size(), [&](std::size_t i) { return nodes[i].*column; });
  });
  database.run("REPLACE INTO frame_page VALUES(?, ?, ?)", first, nodes.size(),
               sqlite::Blob{nodes.size() < kFrames ? blobs.finish_tightly() : blobs.finish()});
}

FramePage FramePage::read(const sqlite::Database& database, BlobReader& blobs, FrameId id) {
  sqlite::Rows row = database.query(
      "SELECT first_frame, data FROM frame_page WHERE first_frame <= ? ORDER BY 1 DESC LIMIT 1",
      id);
  if (!row.next()) throw Corrupt("a frame is missing");
  blobs.open(row.bytes(1));
  FramePage page{.first = row.as<FrameId>(0),
                 .nodes = std::vector<FrameNode>(blobs.get_count(kFrames))};
  if (!page.holds(id)) throw Corrupt("a frame is missing");
  blobs.get_column(page.nodes.size(), [&](std::size_t i, std::uint64_t back) {
    if (back == 0 || back > number(page.first) + i) throw Corrupt("the list of frames is damaged");
    page.nodes[i].parent = static_cast<FrameId>(number(page.first) + i - back);
  });
  for_each_column([&]<class Field>(Field FrameNode::* column) {
    blobs.get_column(page.nodes.size(), [&](std::size_t i, std::uint64_t value) {
      page.nodes[i].*column = static_cast<Field>(value);
    });
  });
  if (auto translation = Translation::of(database, blobs, id)) translation->apply(page);
  return page;
}

std::uint32_t count_frames(const sqlite::Database& database) {
  sqlite::Rows row = database.query(
      "SELECT first_frame + count - 1 FROM frame_page ORDER BY first_frame DESC LIMIT 1");
  return row.next() ? row.as<std::uint32_t>(0) : 0;
}

}  // namespace prof::store
