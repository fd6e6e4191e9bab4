# Finds or installs what the features cuda, opencl, mpi and mpfr need, for scripts to source.
#
# Exports the library paths, and sets has_opencl, has_oclgrind, has_cuda, has_both_nvrtcs, has_mpi, has_mpfr and has_gpu
# to true or false.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/stencil-tools

has() { command -v "$1" >/dev/null; }

add_library_path() { export LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; }

# A platform to run on, and the library to link with.
opencl_is_installed() {
    compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null && [[ $(cc -print-file-name=libOpenCL.so) == /* ]]
}

# The launcher, the headers, and the libclang with which the `mpi` crate reads those.
mpi_is_installed() { has mpiexec && has mpicc && [[ $(PATH=$PATH:/sbin ldconfig -p) == *libclang[-.][0-9s]* ]]; }

mpfr_is_installed() { [[ $(cc -print-file-name=libmpfr.so) == /* ]]; }

install_packages() {
    has apt-get || return
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing $*"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}

# Containers often have NVIDIA's OpenCL driver without the file that announces it.
announce_nvidia_opencl() {
    [[ -z ${OCL_ICD_VENDORS:-} ]] && ! grep -qs nvidia /etc/OpenCL/vendors/*.icd || return 0
    mkdir -p "$tools/vendors"
    cp /etc/OpenCL/vendors/*.icd "$tools/vendors"
    echo libnvidia-opencl.so.1 >"$tools/vendors/nvidia.icd"
    export OCL_ICD_VENDORS=$tools/vendors
}

# Uses a folder that holds NVRTC and the driver's link stub, if it does.
use_cuda_libraries() {
    [[ -e $1/stubs/libcuda.so ]] && compgen -G "$1/libnvrtc.so*" >/dev/null || return
    mkdir -p "$tools/link" "$tools/stub"
    # cust's build script looks for a `lib64`.
    ln -sfn "$1/stubs" "$tools/link/lib64"
    export CUDA_LIBRARY_PATH=$tools/link
    add_library_path "$1"
    if ! $has_gpu; then
        # Programs need some libcuda to start. Beside a real driver, the stub would hide it.
        ln -sf "$1/stubs/libcuda.so" "$tools/stub/libcuda.so.1"
        add_library_path "$tools/stub"
    fi
}

find_or_install_cuda() {
    local toolkit own=$tools/cuda/targets/x86_64-linux/lib
    for toolkit in ${CUDA_PATH:+"$CUDA_PATH"} /usr/local/cuda /opt/cuda; do
        use_cuda_libraries "$toolkit/lib64" && return
    done
    use_cuda_libraries "$own" && return
    has micromamba || return
    echo "Installing NVRTC and the CUDA link stub in $tools"
    micromamba create -q -y -p "$tools/cuda" -c conda-forge cuda-driver-dev_linux-64 cuda-nvrtc cuda-version=13.0 &&
        use_cuda_libraries "$own"
}

# Puts an NVRTC of the major version of release $1 on the library path. It comes last, so another that is there is used first.
find_or_install_nvrtc() {
    local name=libnvrtc.so.${1%.*} own=$tools/nvrtc-$1/targets/x86_64-linux/lib folder folders
    IFS=: read -ra folders <<<"$LD_LIBRARY_PATH"
    for folder in "${folders[@]}"; do [[ ! -e $folder/$name ]] || return 0; done
    if [[ ! -e $own/$name ]]; then
        has micromamba || return
        echo "Installing NVRTC $1 in $tools"
        micromamba create -q -y -p "$tools/nvrtc-$1" -c conda-forge cuda-nvrtc "cuda-version=$1" || return
    fi
    LD_LIBRARY_PATH+=:$own
}

has_gpu=false has_opencl=false has_oclgrind=false has_cuda=false has_both_nvrtcs=false has_mpi=false has_mpfr=false
if has nvidia-smi && [[ $(nvidia-smi -L) == GPU* ]]; then has_gpu=true; fi

missing=()
{ opencl_is_installed && has oclgrind; } || missing+=(pocl-opencl-icd ocl-icd-opencl-dev oclgrind)
mpi_is_installed || missing+=(mpich libmpich-dev libclang-dev)
mpfr_is_installed || missing+=(libmpfr-dev)
((${#missing[@]} == 0)) || install_packages "${missing[@]}" || echo "${missing[*]} could not be installed" >&2
if mpi_is_installed; then has_mpi=true; fi
if mpfr_is_installed; then has_mpfr=true; fi
if opencl_is_installed; then has_opencl=true; fi
if $has_opencl && has oclgrind; then has_oclgrind=true; fi
if $has_opencl && $has_gpu; then announce_nvidia_opencl; fi
if find_or_install_cuda; then has_cuda=true; fi
# Only 12 compiles for cards before sm_75. Its first release is the oldest that is supported, and has no sm_100.
if $has_cuda && find_or_install_nvrtc 12.0 && find_or_install_nvrtc 13.0; then has_both_nvrtcs=true; fi
