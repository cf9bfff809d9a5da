#pragma once

#include <prof/trace.hpp>

#include "collector/merge/table_copy.hpp"
#include "collector/store/sources.hpp"
#include "collector/store/store_reader.hpp"
#include "collector/store/store_writer.hpp"
#include "collector/trace/view.hpp"

namespace prof::merge {

// Writes a merged trace. Plain rows are translated as they are copied, and the blobs of events stay
// unopened.
class MergedStore {
 public:
  // `bytes` are those of all the inputs, and `meter` counts them.
  MergedStore(const OutputFile& file, std::int64_t bytes, trace::ProgressMeter& meter);

  // Otherwise it has to be exported as a .profdb first.
  static bool can_add(const Trace& trace);
  // All but its properties and its warnings.
  void add(const Trace& trace, const store::ClockMap& clock);

  store::StoreWriter& store() { return store_; }
  void close();

 private:
  class Copy;

  // Those that only plain rows refer to, beside a Source's.
  struct Ids : store::Source {
    store::IdRange processes{};
    store::IdRange devices{};
    store::IdRange chunks{};
    store::IdRange kernel_groups{};
    store::IdRange artifacts{};
  };

  void add_totals(store::StoreReader& reader, std::span<const store::NameId> names,
                  const store::ClockMap& clock);
  void flush_totals();
  void add_paths(store::StoreReader& reader, std::span<const store::NameId> names);

  store::StoreWriter store_;
  TableCopier tables_;
  store::BlobReader blobs_;
  std::string last_index_;  // SQL
  Ids last_;
  store::NameTotals totals_;
  std::optional<store::PathTotals> paths_;
  store::Tally tally_;
  std::int64_t tracks_ = 0;
  std::int64_t end_ns_ = 0;
};

}  // namespace prof::merge
