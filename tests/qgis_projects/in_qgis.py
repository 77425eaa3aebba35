"""This script acts as a surveyor, under QGIS's own Python. ``in_qgis.py TASK ARGUMENT...`` prints JSON."""

import json
import os
import sys
import threading
import time
import zipfile
from pathlib import Path

from qgis import core, gui, utils
from qgis.PyQt.QtCore import QEventLoop, QSize, QVariant

application = core.QgsApplication([], True)
application.initQgis()
gui.QgsGui.editorWidgetRegistry().initEditors()
project = core.QgsProject.instance()


def render(layers, extent, size, path):
    settings = core.QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(project.crs())
    settings.setOutputSize(QSize(*size))
    settings.setExtent(extent)
    job = core.QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(str(path))


def look(out, pictures):
    seen = {}
    for name in ("site", "elevations"):
        assert project.read(f"{out}/{name}.qgz")
        shown = project.layerTreeRoot().checkedLayers()
        seen[name] = [
            {
                "source": layer.source(),
                "valid": layer.isValid() and layer.crs() == project.crs(),
                "shown": layer in shown,
            }
            for layer in project.mapLayers().values()
        ]
        render(shown, project.viewSettings().defaultViewExtent(), (500, 400), Path(pictures, f"{name}.png"))
    [wall] = [layer for layer in shown if layer.name() == "wall-01"]
    size = wall.width(), wall.height()
    render(shown, wall.extent(), size, Path(pictures, "marked.png"))
    render([wall], wall.extent(), size, Path(pictures, "bare.png"))
    alone = core.QgsVectorLayer(f"{out}/inspection.gpkg|layername=elevation_areas")
    context = core.QgsExpressionContext(core.QgsExpressionContextUtils.globalProjectLayerScopes(alone))
    context.setFeature(next(alone.getFeatures()))
    return seen | {
        "legend": [item.label() for item in alone.renderer().legendSymbolItems()],
        "choices": {
            name: [
                value
                for item in alone.fields().field(name).editorWidgetSetup().config()["map"]
                for value in item.values()
            ]
            for name in ("class", "status")
        },
        "click": core.QgsExpression.replaceExpressionText(
            alone.actions().defaultAction("Canvas").command(), context
        ),
    }


def edit(out, plan):
    """Leave the project open, as people do, while the commands run."""
    plan = json.loads(plan)
    project.read(f"{out}/elevations.qgz")
    [cracks], [areas] = project.mapLayersByName("Cracks"), project.mapLayersByName("Areas")

    def find(layer, role):
        return next(layer.getFeatures(f"defect_id = '{plan[role]}'"))

    def change(layer, role, column, value):
        assert layer.changeAttributeValue(find(layer, role).id(), layer.fields().indexOf(column), value)

    with core.edit(areas):
        areas.addAttribute(core.QgsField("cost", QVariant.Double))
    with core.edit(cracks), core.edit(areas):
        form = gui.QgsAttributeForm(cracks, find(cracks, "accept"))
        form.changeAttribute("status", "accepted")
        form.changeAttribute("note", plan["note"])
        assert form.save()
        change(cracks, "reject", "status", "rejected")
        cracks.deleteFeature(find(cracks, "delete").id())
        change(areas, "split", "class", "stain")
        change(areas, "split", "cost", 12.5)
        patch = find(areas, "split")
        middle, box = patch.geometry().pointOnSurface().asPoint(), patch.geometry().boundingBox()
        areas.selectByIds([patch.id()])
        knife = [core.QgsPointXY(middle.x(), y) for y in (box.yMinimum() - 1, box.yMaximum() + 1)]
        assert areas.splitFeatures(knife) == 0
        cracks.addFeature(
            core.QgsVectorLayerUtils.createFeature(cracks, core.QgsGeometry.fromWkt(plan["draw"]))
        )
    print("{}", flush=True)
    sys.stdin.readline()
    cracks.reload()
    return {"cracks": cracks.featureCount(), "read": len(list(cracks.getFeatures()))}


def save_late(out):
    """Edit every proposal and mark a wall, and save only once the commands have run."""
    project.read(f"{out}/elevations.qgz")
    [cracks], [areas], [surfaces] = map(project.mapLayersByName, ("Cracks", "Areas", "Surfaces"))
    [text] = project.mapLayersByName("Report text")
    with core.edit(cracks), core.edit(areas), core.edit(surfaces), core.edit(text):
        writing = gui.QgsAttributeForm(text, next(text.getFeatures()))
        writing.changeAttribute("summary", "Sound.\n\n- Repoint the porch.")
        assert writing.save()
        for layer in (cracks, areas):
            for feature in layer.getFeatures():
                assert layer.changeAttributeValue(feature.id(), layer.fields().indexOf("note"), "seen")
        form = gui.QgsAttributeForm(surfaces, next(surfaces.getFeatures("id = 'wall-02'")))
        form.changeAttribute("title", "Porch")
        form.changeAttribute("reviewed", True)
        form.changeAttribute("grade", "CC2")
        assert form.save()
        [points] = project.mapLayersByName("Points")
        with core.edit(points):
            point = core.QgsGeometry.fromWkt("MultiPoint((2 101))")
            points.addFeature(core.QgsVectorLayerUtils.createFeature(points, point))
            form = gui.QgsAttributeForm(points, next(points.getFeatures()))
            for column, value in (("note", "seen"), ("urgency", "urgent"), ("cause", "rust")):
                form.changeAttribute(column, value)
            assert form.save()
        print("{}", flush=True)
        sys.stdin.readline()
    return {}


class Feedback(core.QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines = []

    def pushConsoleInfo(self, line):
        self.lines.append(line)

    def reportError(self, line, _fatal=False):
        self.lines.append(line)


def open_rasters(out):
    """Return the files that Windows would refuse to replace. A replaced one ends in '(deleted)'."""
    paths = {Path(os.path.realpath(link)) for link in Path("/proc/self/fd").iterdir()}
    return sorted(path.name for path in paths if path.is_relative_to(out) and ".tif" in path.name)


def run_as_the_toolbox_does(name, parameters, probe):
    """Run on another thread, and return what ``probe`` found while the command ran."""
    context, feedback, loop, found = core.QgsProcessingContext(), Feedback(), QEventLoop(), []
    context.setProject(project)
    feedback.pushConsoleInfo = lambda _line: found.append(probe())
    algorithm = application.processingRegistry().algorithmById(f"fieldkit:{name}")
    task = core.QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda succeeded, _results: loop.exit(not succeeded))
    application.taskManager().addTask(task)
    assert loop.exec() == 0, feedback.lines
    return found[0]


def plugin(archive, photo, cloud, folder):
    zipfile.ZipFile(archive).extractall(folder)
    sys.path += [
        folder,
        *(core.QgsApplication.pkgDataPath() + part for part in ("/python", "/python/plugins")),
    ]
    utils.plugin_paths = [folder]
    utils.updateAvailablePlugins()
    assert utils.loadPlugin("fieldkit_processing") and utils.startProcessingPlugin("fieldkit_processing")
    import processing

    def run(name, feedback=None, **parameters):
        feedback = feedback or Feedback()
        try:
            return processing.run(f"fieldkit:{name}", parameters, feedback=feedback)
        except core.QgsProcessingException:
            return " ".join(feedback.lines)

    def loaded():
        return sorted((layer.name(), layer.isValid()) for layer in project.mapLayers().values())

    os.environ["PYTHONHOME"] = "/as/set/by/qgis/on/windows"
    out, said = f"{folder}/out 寺", Feedback()
    seen = {"inspect": run("inspect", said, FILE=photo, GSD_MM=2, OUTPUT=out), "said": said.lines}
    seen |= {"progress": said.progress(), "loaded": loaded(), "refused": run("report", FOLDER=folder)}
    [cracks] = project.mapLayersByName("Cracks")
    with core.edit(cracks):
        line = core.QgsGeometry.fromWkt("MultiLineString((0.1 0.1, 0.4 0.1))")
        cracks.addFeature(core.QgsVectorLayerUtils.createFeature(cracks, line))
        seen["unsaved"] = run("report", FOLDER=out)
    run("report", FOLDER=out)
    seen |= {"lengths": [crack["length_m"] for crack in cracks.getFeatures()], "loaded_again": loaded()}
    [preview] = project.mapLayersByName("wall-01 restored (synthetic)")
    preview.renderer().setOpacity(0.4)
    with core.edit(cracks):
        line = core.QgsGeometry.fromWkt("MultiLineString((0.1 0.3, 0.4 0.3))")
        cracks.addFeature(core.QgsVectorLayerUtils.createFeature(cracks, line))
    seen["open_before"] = open_rasters(out)
    seen["open_meanwhile"] = run_as_the_toolbox_does("report", {"FOLDER": out}, lambda: open_rasters(out))
    seen["open_after"], seen["opacity"] = open_rasters(out), preview.renderer().opacity()
    seen["temporary"] = run("inspect", FILE=photo, OUTPUT="TEMPORARY_OUTPUT")
    impatient = Feedback()
    threading.Thread(target=lambda: (time.sleep(0.1), impatient.cancel())).start()
    seen["cancelled"] = run("inspect", impatient, FILE=photo, OUTPUT=out)
    seen["left"] = loaded()
    seen["ground"] = run("ground", INPUT=cloud, OUTPUT=f"{folder}/ground.laz", DTM=f"{folder}/dtm.tif")
    Path(folder, "dtm.tif").write_text("mine")
    seen["in_the_way"] = run("ground", INPUT=cloud, **seen["ground"])
    seen["overwritten"] = run("ground", INPUT=cloud, **seen["ground"], OVERWRITE=True)
    from pyplugin_installer.version_compare import isCompatible

    limits = [
        utils.pluginMetadata("fieldkit_processing", f"qgis{end}Version") for end in ("Minimum", "Maximum")
    ]
    seen["accepted_by"] = [one for one in ("3.16.0", "3.22.0", "4.2.0") if isCompatible(one, *limits)]
    return seen


tasks = {task.__name__: task for task in (look, edit, save_late, plugin)}
print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])), flush=True)
os._exit(0)  # Qt may crash while it tears itself down
