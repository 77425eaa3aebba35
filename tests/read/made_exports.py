"""Small exports of cameras, made to order."""

import pycolmap


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def chunk(folder, placing="", reference=""):
    """One camera at the chunk's origin with the chunk's axes, and one that failed to align."""
    text = f"""<document><chunk><sensors><sensor id="0"><calibration type="frame" class="adjusted">
        <resolution width="4000" height="3000"/><f>3000</f></calibration></sensor></sensors>
        <cameras><group><camera sensor_id="0" label="p0">
        <transform>1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1</transform>{reference}</camera></group>
        <camera sensor_id="0" label="p1"/></cameras>{placing}</chunk></document>"""
    return write(folder / "cameras.xml", text)


def colmap(folder, binary=True, model="SIMPLE_RADIAL", params=(900, 512, 384, 0.05), cameras_per_rig=1):
    pycolmap.set_random_seed(0)
    options = pycolmap.SyntheticDatasetOptions(
        num_rigs=1,
        num_cameras_per_rig=cameras_per_rig,
        num_frames_per_rig=3,
        num_points3D=30,
        camera_model_id=pycolmap.CameraModelId(model),
        camera_params=params,
    )
    solved = pycolmap.synthesize_dataset(options)
    folder.mkdir(parents=True, exist_ok=True)
    (solved.write_binary if binary else solved.write_text)(folder)
    return solved
