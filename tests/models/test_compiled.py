import shutil

import pytest
import torch
import torch._inductor.config
from storms import CPU

from typhoon_utils.models import compiled
from typhoon_utils.models.convlstm import ConvLSTM
from typhoon_utils.models.image_network import read_in_turn
from typhoon_utils.models.training import seeded


def outputs_and_gradient(reader, frames):
    """Of a second batch, in which one lane starts anew."""
    network = seeded(lambda: ConvLSTM([1.0], last_memory_weight=0.5), 0, CPU)
    images, fresh = torch.from_numpy(frames.images[1:5]).unflatten(0, (2, 1, 2)), torch.tensor([[0, 1]])
    _, state = reader(network, images[0], None, fresh)
    [predicted], state = reader(network, images[1], state, fresh)
    predicted.square().mean().backward()
    return predicted.detach(), state[-1][1], torch.cat([weights.grad.flatten() for weights in network.parameters()])


@pytest.mark.skipif(not (shutil.which("g++") and compiled.pays(CPU, 10**6)), reason="needs g++ and bfloat16")
def test_the_compiled_batch_agrees_with_the_plain_one_to_bfloat16_s_precision(turning_frames):
    reader = compiled.CompiledReader(1)
    for fast, plain in zip(
        *(outputs_and_gradient(each, turning_frames) for each in (reader, read_in_turn)), strict=True
    ):
        assert fast.dtype == torch.float32 and 0 < (fast - plain).norm() < 0.03 * plain.norm()
    assert reader.fast


def test_a_machine_with_no_compiler_trains_plainly(turning_frames, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True}):
        reader = compiled.CompiledReader(1)
        found = outputs_and_gradient(reader, turning_frames)
    assert reader.fast is None
    assert all(map(torch.equal, found, outputs_and_gradient(read_in_turn, turning_frames)))


def test_a_short_training_or_a_gpu_is_not_compiled():
    assert not compiled.pays(CPU, compiled.MIN_FRAMES - 1) and not compiled.pays(torch.device("cuda"), 10**6)
