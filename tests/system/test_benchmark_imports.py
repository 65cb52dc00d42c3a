"""No two of the benchmarks' modules import each other, even for types alone."""

from graphlib import TopologicalSorter

import grimp


def test_the_benchmarks_have_no_import_cycle():
    graph = grimp.build_graph("accuracy", "chaos", "speed", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "accuracy.lab" in imports["accuracy.registry"]
    TopologicalSorter(imports).prepare()  # its CycleError lists the modules
