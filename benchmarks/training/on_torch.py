"""The training step in PyTorch, with fused Adam, fused attention and channels-last convolutions."""

from functools import partial

import torch
from torch.nn import functional

from benchmarks.training.workloads import ADAM_EPSILON, BETA_1, BETA_2, LEARNING_RATE, NORM_EPSILON, TABLE_RATE


class Ops:
    """Images stay NHWC between layers: permuted to NCHW they are channels-last views, and nothing is copied."""

    def __init__(self):
        self.tanh, self.relu, self.reshape, self.mean = torch.tanh, torch.relu, torch.reshape, torch.mean
        self.gelu, self.dense = functional.gelu, functional.linear
        self.mean_squared_error, self.cross_entropy = functional.mse_loss, functional.cross_entropy

    def conv(self, x, weight, bias):
        return functional.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding="same").permute(0, 2, 3, 1)

    def max_pool(self, x):
        return functional.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)

    def layer_norm(self, x, scale, offset):
        return functional.layer_norm(x, scale.shape, scale, offset, NORM_EPSILON)

    def attention(self, q, k, v):
        return functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v))).transpose(1, 2)

    def lstm(self, x, input_layer, state_layer):
        zeros = torch.zeros(1, x.shape[1], state_layer[0].shape[1])
        weights = [input_layer[0], state_layer[0], input_layer[1], state_layer[1]]
        # The fused kernel behind torch.nn.LSTM: biases, one layer, no dropout, training, one direction, time first.
        return torch.lstm(x, (zeros, zeros), weights, True, 1, 0.0, True, False, False)[1][0]


def _parameter(array):
    """PyTorch puts the output channel first."""
    tensor = torch.tensor(array)
    if tensor.ndim == 4:
        return torch.nn.Parameter(tensor.permute(3, 2, 0, 1).clone(memory_format=torch.channels_last))
    return torch.nn.Parameter(tensor.t().clone(memory_format=torch.contiguous_format))


def build(workload, compiled=False, mode=None):
    # The other frameworks flush subnormals. Without this, Adam's decaying moments would slow PyTorch alone.
    torch.set_flush_denormal(True)
    layers = {name: [_parameter(array) for array in arrays] for name, arrays in workload.layers.items()}
    parameters = [parameter for layer in layers.values() for parameter in layer]
    optimizer = torch.optim.Adam(parameters, LEARNING_RATE, (BETA_1, BETA_2), ADAM_EPSILON, fused=True)
    forward = partial(
        torch.compile(workload.loss, fullgraph=True, mode=mode) if compiled else workload.loss, Ops(), layers
    )
    inputs, targets = torch.tensor(workload.inputs), torch.tensor(workload.targets)
    if not targets.is_floating_point():
        targets = targets.long()

    def step(x=inputs):
        optimizer.zero_grad()
        loss = forward(x, targets)
        loss.backward()
        optimizer.step()
        return loss.item()

    if workload.table is None:
        return step
    table, ids = torch.tensor(workload.table), inputs.long()

    # Indexing by hand spares PyTorch the making of a sparse tensor.
    def sparse_step():
        rows = functional.embedding(ids, table).requires_grad_()
        loss = step(rows)
        table.index_add_(0, ids.flatten(), rows.grad.flatten(0, -2), alpha=-TABLE_RATE)
        return loss

    return sparse_step
