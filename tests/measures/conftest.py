import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from torchtrack import Tracks
from torchtrack.landmarks import from_scheme
from torchtrack.measures.typical import typical_face
from torchtrack.synthetic.faces import face_model


def _turn(shapes, angles):
    """Shapes (T, P, 3) as a camera sees them. SciPy's rotations stand apart from ours."""
    angles = np.broadcast_to(
        np.atleast_2d(angles), (max(len(shapes), len(np.atleast_2d(angles))), 3)
    )
    matrices = Rotation.from_euler("YXZ", angles * (-1, -1, 1), degrees=True).as_matrix()
    return 1.7 * shapes @ matrices.swapaxes(1, 2) + (320, 200, 0)


@pytest.fixture
def bare():
    """Makes tracks of the ICT face alone, from each frame's action units and its angles."""

    def make(actions, angles=(0, 0, 0), **fields):
        model = face_model()
        shapes = [
            model.mean + sum(share * model.actions[unit] for unit, share in each.items())
            for each in actions
        ]
        return Tracks(_turn(np.array(shapes) * (1, 1, -1), angles)[..., :2], **fields)

    return make


@pytest.fixture
def meshed():
    """Makes tracks of the typical face, from angles (T, 3), with its meshes: all, and anchors."""

    def make(angles, every=10, **fields):
        meshes = _turn(typical_face().mesh[None], angles)
        anchors = np.unique([*range(0, len(meshes), every), len(meshes) - 1])
        points = from_scheme(meshes, "mesh")[..., :2]
        return Tracks(points, meshes=(anchors, meshes[anchors]), **fields), meshes

    return make
