"""The modules can be read in an order."""

import grimp
import networkx


def test_no_modules_import_each_other_even_for_their_types():
    graph = grimp.build_graph("hpctherm", exclude_type_checking_imports=False, cache_dir=None)
    imports = networkx.DiGraph({module: graph.find_modules_directly_imported_by(module) for module in graph.modules})
    cycles = [sorted(group) for group in networkx.strongly_connected_components(imports) if len(group) > 1]
    assert cycles == []
