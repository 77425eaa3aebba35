"""Run one algorithm of the plugin, under QGIS's own Python, for features.py.

python3 benchmarks/through_qgis.py PLUGIN.zip ALGORITHM NAME=VALUE ...
"""

import os
import sys
import tempfile
import zipfile

from qgis import core, utils

os.environ["QT_QPA_PLATFORM"] = "offscreen"
with tempfile.TemporaryDirectory() as folder:
    application = core.QgsApplication([], True, folder)
    application.initQgis()
    zipfile.ZipFile(sys.argv[1]).extractall(folder)
    sys.path += [folder, *(application.pkgDataPath() + part for part in ("/python", "/python/plugins"))]
    utils.plugin_paths = [folder]
    utils.updateAvailablePlugins()
    assert utils.loadPlugin("fieldkit_processing") and utils.startProcessingPlugin("fieldkit_processing")
    import processing

    parameters = dict(pair.split("=", 1) for pair in sys.argv[3:])
    processing.run(f"fieldkit:{sys.argv[2]}", parameters, feedback=core.QgsProcessingFeedback())
    application.exitQgis()
