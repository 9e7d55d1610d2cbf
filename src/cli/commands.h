// The commands, and the groups of options that several of them have.
#pragma once

#include "cli/options.h"

extern const struct command live_command, record_command, replay_command, report_command, info_command;
extern const struct command graph_command, account_command, stack_command, convert_command, extract_command;
extern const struct command profgen_command, pgo_command, export_command;
extern const struct command dump_command, html_command, diff_command, tui_command;
extern const struct command sample_command, top_command;

extern const struct option_group filter_group;       // struct filter_options
extern const struct option_group input_group;        // struct analysis_settings
extern const struct option_group output_group;       // struct analysis_settings
extern const struct option_group display_group;      // struct analysis_settings
extern const struct option_group sample_input_group; // struct analysis_settings
extern const struct option_group replay_group;       // struct replay_options
extern const struct option_group report_group;       // struct report_options
extern const struct option_group dot_group;          // struct dot_options
extern const struct option_group uftrace_group;      // sets nothing

// Prints on standard error, made safe for a terminal.
extern const struct notices user_notices;
