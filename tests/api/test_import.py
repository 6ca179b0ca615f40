from tests.helpers import start_python


def test_import_does_not_load_heavy_dependencies():
    heavy_modules = "cvxpy statsmodels matplotlib networkx rpy2 sklearn joblib"
    code = f"""
import sys
import glassostat
print([name for name in {heavy_modules.split()} if name in sys.modules])
"""
    assert start_python(code).communicate()[0] == "[]\n"
