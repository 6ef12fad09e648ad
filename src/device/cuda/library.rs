//! Finds NVIDIA's libraries, and calls into them.

use std::fmt;

use crate::{Error, Result};

/// Calls a function of `driver`, `nvrtc` or `cublas`, which must have passed [`CudaLibrary::version`].
/// The arguments can name that library's bindings as `sys`.
#[cfg(feature = "cuda")]
macro_rules! call {
    ($library:ident::$function:ident($($argument:expr),* $(,)?)) => {{
        use cudarc::$library::sys;
        match sys::$function($($argument),*) {
            status if status as u32 == 0 => Ok(()),
            status => Err($crate::Error::Gpu(format!("{} failed: {status:?}", stringify!($function)))),
        }
    }};
}

#[cfg(not(feature = "cuda"))]
macro_rules! call {
    ($($call:tt)*) => {
        Err::<(), _>($crate::Error::Gpu(
            "scull was built without its cuda feature".into(),
        ))
    };
}
pub(super) use call;

const OLDEST: i32 = 12;

/// One of the libraries that a GPU needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CudaLibrary {
    /// The driver, which is enough for copies.
    Driver,
    /// The compiler of kernels.
    Nvrtc,
    /// Matrix products.
    Cublas,
}

impl fmt::Display for CudaLibrary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Driver => "NVIDIA driver",
            Self::Nvrtc => "NVRTC",
            Self::Cublas => "cuBLAS",
        })
    }
}

impl CudaLibrary {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Driver, Self::Nvrtc, Self::Cublas];

    /// Loads it, and gives its major and minor CUDA version. If it cannot serve, the error says what to install.
    pub fn version(self) -> Result<[i32; 2]> {
        let driver = match self {
            Self::Driver => None,
            _ => Some(Self::Driver.version()?[0]),
        };
        let found = self.is_present().then(|| self.ask_version()).transpose()?;
        let problem = match found {
            None => format!("the {self} library was not found, or is too old"),
            Some([major, minor]) if major < OLDEST => {
                format!(
                    "the {self} library is for CUDA {major}.{minor}, but scull needs {OLDEST} or later"
                )
            }
            Some([major, minor]) if driver.is_some_and(|driver| driver < major) => {
                format!(
                    "the {self} library is for CUDA {major}.{minor}, which is too new for the driver"
                )
            }
            Some(version) => return Ok(version),
        };
        let package = if self == Self::Nvrtc {
            "nvidia-cuda-nvrtc"
        } else {
            "nvidia-cublas"
        };
        let advice = match driver {
            None => "install or update the driver, to release 525 or later".into(),
            Some(major) => format!(
                "install the CUDA {major} toolkit, or run `pip install '{package}{}'` and add its lib folder to LD_LIBRARY_PATH",
                if major == OLDEST { "-cu12" } else { "==13.*" }
            ),
        };
        Err(Error::Gpu(format!("{problem}; {advice}")))
    }

    /// cudarc panics on a missing library or function, so both are looked for first.
    fn is_present(self) -> bool {
        #[cfg(feature = "cuda")]
        {
            macro_rules! has {
                ($library:ident, $function:literal) => {
                    cudarc::$library::sys::is_culib_present()
                        && cudarc::$library::sys::culib()
                            .get::<fn()>($function)
                            .is_ok()
                };
            }
            // SAFETY: this runs the initializers of NVIDIA's libraries, and calls no function that it finds.
            unsafe {
                match self {
                    Self::Driver => has!(driver, "cuDriverGetVersion"),
                    Self::Nvrtc => has!(nvrtc, "nvrtcVersion"),
                    Self::Cublas => has!(cublas, "cublasGetProperty"),
                }
            }
        }
        // The first call says what is wrong.
        #[cfg(not(feature = "cuda"))]
        true
    }

    fn ask_version(self) -> Result<[i32; 2]> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the functions are present, and only write these integers.
        unsafe {
            match self {
                Self::Driver => {
                    call!(driver::cuDriverGetVersion(&mut major))?;
                    (major, minor) = (major / 1000, major % 1000 / 10);
                }
                Self::Nvrtc => call!(nvrtc::nvrtcVersion(&mut major, &mut minor))?,
                Self::Cublas => {
                    call!(cublas::cublasGetProperty(
                        sys::libraryPropertyType::MAJOR_VERSION,
                        &mut major
                    ))?;
                    call!(cublas::cublasGetProperty(
                        sys::libraryPropertyType::MINOR_VERSION,
                        &mut minor
                    ))?;
                }
            }
        }
        Ok([major, minor])
    }
}
