"""PyTorch's modules, through `torch.compile` and `hone.compile`."""

import importlib
import logging

import pytest

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional


@pytest.fixture
def through_hone(package, monkeypatch, caplog):
    """Compiles a module. Its `modules` lists what Hone compiled, and no part may fall back."""
    backend = importlib.import_module("hone._torch.backend").backend
    torch.compiler.reset()
    torch.manual_seed(0)

    def compile(model, **options):
        return torch.compile(model, backend=backend, **options)

    def noting(*args, original=package.compile, **options):
        compile.modules.append(original(*args, **options))
        return compile.modules[-1]

    compile.modules = []
    monkeypatch.setattr(package, "compile", noting)
    with torch.no_grad(), caplog.at_level(logging.WARNING, "hone"):
        yield compile
    assert not [each for each in caplog.get_records("call") if "runs a part" in each.message]


def check(compiled, model, *inputs):
    torch.testing.assert_close(compiled(*inputs), model(*inputs), rtol=1e-4, atol=1e-4)


def convolutions():
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6(), nn.MaxPool2d(3, 2, 1)]
    layers += [nn.ConvTranspose2d(8, 8, 2, 2), nn.GroupNorm(2, 8), nn.SiLU(), nn.AvgPool2d(2)]
    layers += [nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=2, mode="bilinear")]
    return nn.Sequential(*layers, nn.Conv2d(8, 4, 1), nn.Hardswish()).eval()


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 32), nn.Embedding(40, 32)
        self.norm, self.qkv, self.out = nn.LayerNorm(32), nn.Linear(32, 96), nn.Linear(32, 5)

    def forward(self, ids):
        batch, length = ids.shape
        x = self.norm(self.words(ids) + self.places(torch.arange(length)))
        q, k, v = (t.view(batch, length, 4, 8).transpose(1, 2) for t in self.qkv(x).split(32, -1))
        seen = functional.scaled_dot_product_attention(q, k, v, (ids > 3)[:, None, None, :])
        x = x + functional.gelu(seen.transpose(1, 2).reshape(batch, length, 32)) / length
        return self.out(x[:, 1:]).softmax(-1), x.mean(1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_network_is_one_module_that_keeps_the_layout(through_hone, layout):
    model, x = convolutions(), torch.randn(2, 3, 12, 10).contiguous(memory_format=layout)
    compiled = through_hone(model)
    check(compiled, model, x)
    assert compiled(x).stride() == model(x).stride()
    (module,) = through_hone.modules
    assert len(module.inputs) == 1


def test_one_module_serves_dynamic_shapes(through_hone):
    model = Text().eval()
    compiled = through_hone(model, dynamic=True)
    for shape in [(3, 9), (2, 30), (5, 7)]:
        check(compiled, model, torch.randint(50, shape))
    assert len(through_hone.modules) == 1


def test_pytorch_runs_what_hone_lacks(through_hone):
    first, second = nn.Linear(16, 16), nn.Linear(16, 16)

    def model(x):
        return second(torch.lgamma(first(x).abs() + 1).sort().values).relu()

    check(through_hone(model), model, torch.randn(4, 16))
    assert len(through_hone.modules) == 2


def test_changed_weights_are_seen(through_hone):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh()), torch.randn(3, 8)
    compiled = through_hone(model)
    for _ in range(8):
        check(compiled, model, x)
        model[0].weight.mul_(1.5)
    assert len(through_hone.modules) == 4
    other = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    check(through_hone(other), other, x)


@pytest.mark.parametrize("owner", ["torch", "numpy", "inference"])
def test_a_write_that_pytorch_does_not_count_is_seen(through_hone, owner):
    with torch.inference_mode(owner == "inference"), torch.no_grad():
        layer, x = nn.Linear(64, 64), torch.randn(3, 64)
        elements = layer.weight.detach().numpy() if owner == "numpy" else layer.weight.data
        models = [nn.Sequential(layer, nn.Tanh()), nn.Sequential(layer, nn.ReLU())]
        compiled = [through_hone(model) for model in models]
        for change in (0, 0, 5):
            elements[40, 17] += change
            for fast, model in zip(compiled, models, strict=True):
                check(fast, model, x)
    assert len(through_hone.modules) == 4


def test_weights_that_stay_are_not_read_again(through_hone, package, monkeypatch):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8)), torch.randn(3, 8)
    torch.save(model[0].state_dict(), "weights.pt")
    model[0].load_state_dict(torch.load("weights.pt", mmap=True), assign=True)
    compiled = through_hone(model)
    for _ in range(2):
        compiled(x)
    monkeypatch.delattr(package._core, "hash_memory")
    check(compiled, model, x)


def test_training_between_calls_is_seen(through_hone):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8)).eval(), torch.randn(5, 8)
    compiled = through_hone(model)
    check(compiled, model, x)
    model.train()(x + 3)
    check(compiled, model.eval(), x)
    with torch.enable_grad():
        model(x).sum().backward()
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()
    check(compiled, model, x)


@pytest.mark.parametrize(
    "model",
    [
        lambda x, _: functional.pad(x, (0, -(-len(x) // 4) * 4 - len(x))) * 2,
        lambda x, k: (x[k] * 2 + k).relu(),
        lambda x, _: x.atan2((torch.arange(6) * 2 + 1).sum()),
        lambda x, _: (x.half() * 1000 / 100000.0).abs(),
        lambda x, _: (x.to(torch.int8) + 1 < 200) & (x > 0),
        lambda x, _: (x * 2 + 1)[1:3].as_strided((3,), (1,)) * 3,
    ],
)
def test_sizes_scalars_and_strides_mean_what_they_do_in_eager_mode(through_hone, model):
    compiled = through_hone(model, dynamic=True)
    for length, k in [(5, 2), (6, 3), (7, -2)]:
        check(compiled, model, torch.randn(length), k)


def test_a_bad_option_raises(through_hone):
    with pytest.raises(Exception, match="unknown precision"):
        through_hone(nn.Linear(4, 4), options={"precision": "fp16"})(torch.ones(4))


def test_a_bad_index_raises_pytorchs_error(through_hone):
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 4))
    with pytest.raises(IndexError):
        through_hone(model)(torch.tensor([1, 9]))


def test_views_and_writes_keep_their_meaning(through_hone):
    def model(x, total):
        y = (x @ x).relu()
        total += y.sum()
        return y, y.t()[1:], x[1]

    x, total = torch.randn(6, 6), torch.zeros(())
    y, view, row = through_hone(model)(x, total)
    torch.testing.assert_close((view, total), (y.t()[1:], y.sum()))
    assert (view.data_ptr(), row.data_ptr()) == (y.t()[1:].data_ptr(), x[1].data_ptr())


def test_gradients_are_left_to_pytorch(through_hone):
    model, x = nn.Linear(8, 2), torch.randn(3, 8)
    with torch.enable_grad():
        through_hone(model)(x).sum().backward()
    torch.testing.assert_close(model.weight.grad, x.sum(0).expand(2, 8))


def test_compiling_uses_what_tuning_a_module_found(through_hone, package):
    model, x = nn.Sequential(nn.Linear(32, 48), nn.ReLU()), torch.randn(8, 32)
    package.tune(model, example_inputs=(x,), trials=6, threads=1)
    check(through_hone(model, options={"threads": 1}), model, x)
    assert [kernel.schedule for kernel in through_hone.modules[-1].kernels] == ["tuned"]


def test_an_exported_program_keeps_its_dynamic_shapes(through_hone, package):
    model, free = Text().eval(), torch.export.Dim.AUTO
    program = torch.export.export(
        model, (torch.randint(50, (3, 9)),), dynamic_shapes=[(free, free)]
    )
    check(package.compile(program), model, torch.randint(50, (2, 14)))


def test_a_whole_module_is_refused_for_what_hone_lacks(package):
    class Sorter(nn.Module):
        def forward(self, x):
            return x.lgamma().lgamma()

    with pytest.raises(package.InputError, match="lgamma.default: 2"):
        package.compile(Sorter(), example_inputs=(torch.ones(3),))
