//! ResNet (He et al., 2015).

use crate::Variable;
use crate::nn::{self, Scope, Window};

/// An image classifier of four stages, each after the first at half the resolution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResNet {
    /// The blocks in each stage.
    pub blocks: [usize; 4],
    /// The channels inside each stage's blocks.
    pub channels: [usize; 4],
    /// Whether a block has three convolutions, and gives four times its channels.
    pub bottleneck: bool,
    /// The number of logits.
    pub classes: usize,
}

impl ResNet {
    /// ResNet-18.
    pub fn new(classes: usize) -> Self {
        Self {
            blocks: [2; 4],
            channels: [64, 128, 256, 512],
            bottleneck: false,
            classes,
        }
    }

    /// From images shaped `[batch, height, width, channels]` to `[batch, features]`, for a head of your own.
    pub fn features<'g>(&self, net: &Scope<'g>, images: Variable<'g>) -> Variable<'g> {
        let net = net.at("resnet");
        let x = net.batch_norm("bn1", net.conv2d("conv1", images, 64, centred(7, 2)));
        // The paper has relu first, which gives the same from four times the memory.
        let mut x = nn::max_pool2d(x, centred(3, 2)).relu();
        for stage in 0..4 {
            for block in 0..self.blocks[stage] {
                let net = net.at(format!("layer{}.{block}", stage + 1));
                let stride = if stage > 0 && block == 0 { 2 } else { 1 };
                x = self.block(&net, x, self.channels[stage], stride);
            }
        }
        x.reshape([x.dim(0), x.dim(1) * x.dim(2), x.dim(3)])
            .mean_axis(1)
    }

    /// From images to `[batch, classes]`.
    pub fn logits<'g>(&self, net: &Scope<'g>, images: Variable<'g>) -> Variable<'g> {
        net.linear("resnet.fc", self.features(net, images), self.classes)
    }

    fn block<'g>(
        &self,
        net: &Scope<'g>,
        x: Variable<'g>,
        channels: usize,
        stride: usize,
    ) -> Variable<'g> {
        let layer = |number: usize, x, channels, window| {
            let y = net.conv2d(&format!("conv{number}"), x, channels, window);
            net.batch_norm(&format!("bn{number}"), y)
        };
        let (y, outputs) = if self.bottleneck {
            let y = layer(1, x, channels, centred(1, 1)).relu();
            let y = layer(2, y, channels, centred(3, stride)).relu();
            (layer(3, y, 4 * channels, centred(1, 1)), 4 * channels)
        } else {
            let y = layer(1, x, channels, centred(3, stride)).relu();
            (layer(2, y, channels, centred(3, 1)), channels)
        };
        if stride == 1 && x.dim(-1) == outputs.into() {
            return (y + x).relu();
        }
        let shortcut = net.conv2d("downsample.0", x, outputs, centred(1, stride));
        (y + net.batch_norm("downsample.1", shortcut)).relu()
    }
}

fn centred(size: usize, stride: usize) -> Window {
    Window::new(size).stride(stride).padding(size / 2)
}
