// The words for what `prof diff` finds. None of it is made safe to print.
#pragma once

#include <prof/diff.hpp>

#include <string>

namespace prof::phrases {

// "1.20 ms" or "3.00 MiB".
std::string amount_text(Quantity quantity, std::int64_t amount);
// The same with its sign.
std::string difference_text(Quantity quantity, std::int64_t difference);
// "+20.0%". Infinity is "new", and -1 is "gone".
std::string growth_text(double growth);
std::string growth_text(const Change& change);
// "slower", "smaller", "same" and so on.
std::string_view trend_text(Quantity quantity, Trend trend);
// "Step", "Device work", "Peak of heap".
std::string title_of(const Comparison& comparison);
// "a > b > c". Of a long path, only the ends.
std::string path_text(const Comparison& comparison, std::size_t node);
// "1.00 ms to 1.20 ms (+20.0%)".
std::string change_text(Quantity quantity, const Change& change);
// What the figures are of, as a sentence.
std::string describe_basis(const Diff& diff);

}  // namespace prof::phrases
