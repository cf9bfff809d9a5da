#include "collector/drain/memory_decoder.hpp"

#include <cstring>

namespace prof::drain {

using store::MemoryRow;
using wire::MemoryOp;

bool MemoryDecoder::add(std::int64_t time, const wire::MemoryRecord& record, store::LabelId label,
                        const std::string& text) {
  const wire::MemoryDetails& details = record.details;
  MemoryCall call{.row = {.time = time,
                          .address = record.address,
                          .bytes = record.bytes,
                          .stream = record.stream,
                          .padding = details.padding,
                          .label = label,
                          .flags = static_cast<std::uint8_t>(details.flags & wire::kMobilityMask)},
                  .key = record.key,
                  .op = details.op};
  if ((details.flags & wire::kInListing) != 0) [[unlikely]]
    return add_to_listing(call);
  if ((details.flags & wire::kFromLister) != 0) [[unlikely]] {
    call.row.flags |= MemoryRow::kListed;
    call.row.origin = {
        .site = builder_.sites().child({}, builder_.intern("(listed by the allocator)"))};
  } else {
    call.row.origin = origin_of(details);
  }
  if ((details.flags & wire::kSampled) != 0) call.row.flags |= MemoryRow::kSampled;

  if (tree::MemoryBuilder* memory =
          call.op == MemoryOp::Allocate ? events_.take_turn(call.key) : nullptr) {
    memory->allocate(call.row);
    return true;
  }
  if (call.op == MemoryOp::Action) {
    prof_action_record action{};
    std::uint32_t number = 0;
    if (text.size() != sizeof action) return false;
    std::memcpy(&number, text.data(), sizeof number);
    if (prof_action_name(number) == nullptr) return false;
    std::memcpy(&action, text.data(), sizeof action);
    events_.add(call, action);
  } else if (call.op < MemoryOp::Name) {
    events_.add(call);
  }
  return call.op < MemoryOp::Name;
}

bool MemoryDecoder::add_to_listing(const MemoryCall& call) {
  const auto label = [&] {
    return call.row.label != store::LabelId{} ? builder_.text_of(store::name_of(call.row.label))
                                              : "";
  };
  if (call.op == MemoryOp::Name) {
    listing_ = std::make_unique<MemoryListing>(
        MemoryListing{.info = {.name = label(), .capacity_bytes = call.row.bytes}});
    unseen_ = builder_.unseen_origin();
  }
  // It began before this reader attached, and another will follow.
  if (!listing_) return true;
  ++listing_->records;
  if (call.op == MemoryOp::Place) listing_->info.place = label();
  if (call.op == MemoryOp::Status) listing_->status = call;
  if (call.op == MemoryOp::Reserve || call.op == MemoryOp::Allocate) {
    MemoryRow& row = listing_->rows.emplace_back(call.row);
    row.op = call.op == MemoryOp::Reserve ? store::MemoryOp::Reserve : store::MemoryOp::Allocate;
    row.origin = unseen_;
  }
  if (call.op != MemoryOp::Listed) return true;
  const std::unique_ptr<MemoryListing> listing = std::move(listing_);
  if (listing->records != call.row.bytes + 1) return false;
  events_.add(call, std::move(*listing));
  return true;
}

}  // namespace prof::drain
