//! What only GPU backends have: generated source, counts, streams, and the application's own kernels.

use quadrille_core::{Operator, Pointwise, QFunction, Result};
use quadrille_cuda::Cuda;
use quadrille_gpu::codegen::{self, Fusion, Limits, Settings, Target};
use quadrille_gpu::driver::Driver;
use quadrille_hip::Hip;

#[doc(no_inline)]
pub use quadrille_gpu::bytemuck;
pub use quadrille_gpu::{
    Argument, Bandwidth, Buffer, CacheContents, Event, Fill, Gpu, Kernel, KernelCache,
    KernelReport, Mirror, Mirrors, Pinned, Selection, Shape, Statistics, Summary, Transfer, Usage,
};

/// A language of device source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// CUDA C++, with kernels shaped for an H100.
    Cuda,
    /// HIP, with kernels shaped for an MI300X.
    Hip,
}

impl Language {
    /// The source that applies a QFunction alone. It needs no GPU and no toolkit, and is the same on
    /// every run.
    pub fn source(self, function: &QFunction) -> Result<String> {
        Ok(codegen::map(&Pointwise::map(function)?, &self.target())?.source)
    }

    /// The source of an operator's fused kernel, whichever backend the operator is on. One with
    /// several blocks gives a translation unit for each.
    pub fn operator_source(self, operator: &Operator) -> Result<Vec<String>> {
        let plans = operator.plans_for(quadrille_gpu::planning_profile())?;
        plans.iter().map(|plan| Ok(codegen::plan(plan, &self.target())?.source)).collect()
    }

    /// Compiles `source` for an architecture such as `sm_90` or `gfx942`, and says what each of its
    /// kernels uses. It needs NVRTC or hipRTC, but no GPU.
    pub fn usage(self, source: &str, architecture: &str) -> Result<Vec<Usage>> {
        quadrille_gpu::usage(self.driver(), source, architecture)
    }

    fn driver(self) -> &'static dyn Driver {
        match self {
            Self::Cuda => &Cuda,
            Self::Hip => &Hip,
        }
    }

    fn target(self) -> Target {
        let limits = match self {
            Self::Cuda => Limits::H100,
            Self::Hip => Limits::MI300X,
        };
        let dialect = self.driver().dialect();
        Target { dialect, limits, form: Fusion::Fused, settings: Settings::default() }
    }
}
