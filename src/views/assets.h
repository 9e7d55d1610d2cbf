// The files of src/views/assets, which the build makes strings of.
#pragma once

extern const char asset_flame_svg_js[], asset_flame_svg_css[];
extern const char asset_page_html[], asset_page_css[], asset_page_data_js[], asset_page_flame_js[], asset_page_js[];
