"""Imports point one way."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_even_lazily_or_for_annotations():
    graph = grimp.build_graph("shadercache", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(imports) > 100
    TopologicalSorter(imports).prepare()  # Its `CycleError` lists the files.
