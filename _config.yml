title: "rebart: sentence ordering, replicated"
author: the rebart contributors
copyright: "2026"
only_build_toc_files: true
bibtex_bibfiles: [references.bib]

# papermill has executed the chapters; the build only lays them out.
execute:
  execute_notebooks: "off"

sphinx:
  config:
    # Jupyter Book's own list has Thebe, whose script is put in twice and fails on every page.
    extensions: [jupyter_book, myst_nb, sphinx_book_theme, sphinx_comments, sphinx_copybutton,
                 sphinx_external_toc, sphinx_togglebutton, sphinxcontrib.bibtex, sphinx.ext.autodoc]
    html_context: {default_mode: auto}
    default_role: literal  # for the docstrings' backticks
    autodoc_member_order: bysource
    nitpick_ignore_regex: [["py:class", ".*"]]  # other projects' types cannot be linked offline
    python_use_unqualified_type_names: true
    bibtex_reference_style: author_year
    html_theme_options:
      navbar_persistent: []  # a second search box, in a bar of its own
    copybutton_prompt_text: "$ "
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code of this output
    nb_code_prompt_hide: Hide the code
