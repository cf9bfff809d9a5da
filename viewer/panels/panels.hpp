// The tabs, in the order of kTabNames.
#pragma once

#include "viewer/panels/panel.hpp"

namespace prof::viewer {

Panel* make_summary_panel(Session& session);
Panel* make_tree_panel(Session& session);
Panel* make_flame_panel(Session& session);
Panel* make_memory_panel(Session& session);
Panel* make_sql_panel(Session& session);
Panel* make_info_panel(Session& session);
Panel* make_diff_panel(Session& session, std::optional<std::filesystem::path> baseline);
Panel* make_doctor_panel(Session& session);

constexpr const char* kNoSpans =
    "There are no spans here. prof records scopes, NVTX ranges and device work.";

constexpr const char* kNothing = "There is none of that here.";

}  // namespace prof::viewer
