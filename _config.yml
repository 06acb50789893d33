title: "rebart: sentence ordering, replicated"
author: the rebart contributors
copyright: "2026"
only_build_toc_files: true

# papermill has executed the chapters; the build only lays them out.
execute:
  execute_notebooks: "off"

sphinx:
  config:
    html_theme_options:
      navbar_persistent: []  # a second search box, in a bar of its own
    myst_heading_anchors: 2
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
