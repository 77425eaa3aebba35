"""This module fits the crack classifier, a mean of small perceptrons, and writes it as an ONNX graph."""

from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.optimize import minimize_scalar
from scipy.special import expit

from fieldkit.core.arrays import Array
from fieldkit.detect.crack_classifier import INPUT, OUTPUT
from fieldkit.synth.noise import Rng

_MEMBERS, _HIDDEN = 4, 16
_STEPS, _BATCH, _LEARNING_RATE, _WEIGHT_DECAY = 800, 512, 0.01, 3e-4
_FEATURE_NOISE = 0.35  # in standard deviations


@dataclass(frozen=True)
class FittedPerceptron:
    hidden_weights: Array
    hidden_bias: Array
    weights: Array
    bias: Array

    def calibrate(self, features: Array, targets: Array, weights: Array) -> "FittedPerceptron":
        """Return a copy whose bias is shifted, so that its mean probability is that of the targets."""
        logits = (np.tanh(features @ self.hidden_weights + self.hidden_bias) @ self.weights + self.bias)[:, 0]
        shift = minimize_scalar(
            lambda x: weights @ (np.logaddexp(0, logits + x) - targets * x), bounds=(-5, 5)
        )
        return replace(self, bias=self.bias + shift.x)

    def to_onnx(self) -> onnx.ModelProto:
        nodes = [
            helper.make_node("Gemm", [INPUT, "hidden_weights", "hidden_bias"], ["sums"]),
            helper.make_node("Tanh", ["sums"], ["hidden"]),
            helper.make_node("Gemm", ["hidden", "weights", "bias"], ["logits"]),
            helper.make_node("Sigmoid", ["logits"], [OUTPUT]),
        ]
        graph = helper.make_graph(
            nodes,
            "crack_classifier",
            [
                helper.make_tensor_value_info(
                    INPUT, TensorProto.FLOAT, ["stretches", len(self.hidden_weights)]
                )
            ],
            [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, ["stretches", 1])],
            [numpy_helper.from_array(array.astype(np.float32), name) for name, array in vars(self).items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def fit_perceptron(features: Array, targets: Array, importance: Array, rng: Rng) -> FittedPerceptron:
    """Minimise the cross-entropy, which makes the output a probability. The members' logits are averaged."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    standard = (features - mean) / spread
    members = [_fit_member(standard, targets, importance, rng) for _ in range(_MEMBERS)]
    hidden_weights, hidden_bias, weights, bias = zip(*members, strict=True)
    scaled = np.hstack(hidden_weights) / spread[:, None]
    return FittedPerceptron(
        scaled, np.hstack(hidden_bias) - mean @ scaled, np.vstack(weights) / _MEMBERS, np.mean(bias, axis=0)
    )


def _fit_member(features: Array, targets: Array, importance: Array, rng: Rng) -> list[Array]:
    """Run Adam on one perceptron. Noise on the features keeps it from leaning on any one of them."""
    count = features.shape[1]
    parameters = [rng.normal(0, 0.5 / count**0.5, (count, _HIDDEN)), np.zeros(_HIDDEN)]
    parameters += [rng.normal(0, 0.2, (_HIDDEN, 1)), np.zeros(1)]
    momenta, energies = ([np.zeros_like(array) for array in parameters] for _ in range(2))
    batches = rng.choice(len(features), (_STEPS, _BATCH), p=importance / importance.sum())
    noise = rng.normal(0, _FEATURE_NOISE, (_STEPS + _BATCH, count))
    for step, batch in enumerate(batches):
        hidden_weights, hidden_bias, weights, bias = parameters
        inputs = features[batch] + noise[step : step + _BATCH]
        hidden = np.tanh(inputs @ hidden_weights + hidden_bias)
        errors = (expit(hidden @ weights + bias) - targets[batch, None]) / _BATCH
        back = errors @ weights.T * (1 - hidden**2)
        gradients = [inputs.T @ back + _WEIGHT_DECAY * hidden_weights, back.sum(axis=0)]
        gradients += [hidden.T @ errors + _WEIGHT_DECAY * weights, errors.sum(axis=0)]
        rate = _LEARNING_RATE * (1 - step / _STEPS) * (1 - 0.99 ** (step + 1)) ** 0.5
        for parameter, gradient, momentum, energy in zip(
            parameters, gradients, momenta, energies, strict=True
        ):
            momentum += 0.1 * (gradient - momentum)
            energy += 0.01 * (gradient**2 - energy)
            parameter -= rate * momentum / (np.sqrt(energy) + 1e-8)
    return parameters
