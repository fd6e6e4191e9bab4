//! A stream, and the launches that are held back from it.

use super::driver::{InContext, check};
use super::replay::{Driver, Node, Replayer};
use crate::backend::Launch;
use crate::error::Failure;
use cust::context::Context;
use cust::event::{Event, EventFlags};
use cust::stream::{Stream, StreamFlags};
use cust::sys;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) struct Function {
    handle: sys::CUfunction,
    /// What it takes, unless an argument tells.
    shared_bytes: u32,
    has_run: AtomicBool,
    _module: Arc<InContext<cust::module::Module>>,
}

// SAFETY: a function's handle is valid on any thread while its module is loaded, and the driver is thread-safe.
unsafe impl Send for Function {}
// SAFETY: as for `Send`; a launch does not change the function.
unsafe impl Sync for Function {}

impl Function {
    /// `handle` is of `module`.
    pub(super) fn new(
        module: &Arc<InContext<cust::module::Module>>,
        handle: sys::CUfunction,
        shared_bytes: u32,
    ) -> Self {
        Function { handle, shared_bytes, has_run: false.into(), _module: module.clone() }
    }
}

/// An argument in the low bytes of a word, which come first on every host that CUDA runs on.
pub(super) enum Word {
    Plain(u64),
    SharedBytes(u32),
}

pub(super) struct Queue {
    replayer: Mutex<Replayer<InContext<Stream>>>,
    stream: InContext<Stream>,
}

impl Queue {
    /// `context` is the current one.
    pub fn new(context: &Arc<Context>) -> Result<Queue, Failure> {
        Ok(Queue {
            replayer: Mutex::default(),
            stream: InContext::new(Stream::new(StreamFlags::DEFAULT, None)?, context),
        })
    }

    fn replayer(&self) -> Result<MutexGuard<'_, Replayer<InContext<Stream>>>, Failure> {
        self.stream.make_current()?;
        Ok(self.replayer.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The stream, with all launches so far on it, and its context current on this thread.
    pub fn enter(&self) -> Result<sys::CUstream, Failure> {
        self.replayer()?.submit(&self.stream)?;
        Ok(self.stream.as_inner())
    }

    /// An event that follows all launches so far.
    pub fn record(&self) -> Result<Event, Failure> {
        self.enter()?;
        let event = Event::new(EventFlags::DEFAULT)?;
        event.record(&self.stream)?;
        Ok(event)
    }

    /// Launches a kernel; perhaps later, if it `may_wait`.
    ///
    /// # Safety
    /// The arguments are those of its signature, and keep its accesses inside buffers that [enter](Queue::enter) the
    /// queue before they are freed.
    pub unsafe fn launch(
        &self,
        (kernel, size): (&Arc<Function>, Launch),
        arguments: impl Iterator<Item = Word>,
        may_wait: bool,
    ) -> Result<(), Failure> {
        let mut replayer = self.replayer()?;
        let mut node =
            Node { kernel: kernel.clone(), size, shared_bytes: kernel.shared_bytes, words: replayer.words() };
        node.words.extend(arguments.map(|argument| match argument {
            Word::Plain(word) => word,
            Word::SharedBytes(bytes) => {
                node.shared_bytes = bytes;
                bytes.into()
            }
        }));
        // A first launch may be refused, as for lack of memory for its stacks. Its caller must be the one to hear of that.
        if may_wait && kernel.has_run.load(Relaxed) {
            return replayer.push(&self.stream, node);
        }
        replayer.submit(&self.stream)?;
        Driver::launch(&self.stream, &node).map(|()| kernel.has_run.store(true, Relaxed))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Graphs are destroyed in their context.
        let _ = self.stream.settle();
    }
}

pub(super) struct Graph {
    /// The graph as it was made, which has the `nodes` that name those of the `executable`.
    template: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    executable: sys::CUgraphExec,
}

// SAFETY: its handles are valid on any thread, and the queue's lock lets only one use them at a time.
unsafe impl Send for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: it owns both. The driver frees a graph that is still running when that has ended.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            sys::cuGraphDestroy(self.template);
        }
    }
}

/// Has a `call` of the driver take the parameters of `node`, which it must only read.
fn with_parameters(
    node: &Node<Function>,
    call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> sys::CUresult,
) -> sys::CUresult {
    let mut pointers: Vec<*mut c_void> = node.words.iter().map(|word| ptr::from_ref(word).cast_mut().cast()).collect();
    let Launch { blocks: [x, y, z], block_size: [width, height, depth] } = node.size;
    call(&sys::CUDA_KERNEL_NODE_PARAMS {
        func: node.kernel.handle,
        gridDimX: x,
        gridDimY: y,
        gridDimZ: z,
        blockDimX: width,
        blockDimY: height,
        blockDimZ: depth,
        sharedMemBytes: node.shared_bytes,
        kernelParams: pointers.as_mut_ptr(),
        extra: ptr::null_mut(),
    })
}

/// Only [`Queue::launch`] makes nodes, and its caller vouches for them. The driver copies their arguments at once.
impl Driver for InContext<Stream> {
    type Kernel = Function;
    type Graph = Graph;

    fn launch(&self, node: &Node<Function>) -> Result<(), Failure> {
        let Launch { blocks: [x, y, z], block_size: [width, height, depth] } = node.size;
        let (stream, shared) = (self.as_inner(), node.shared_bytes);
        // SAFETY: see above.
        let result = with_parameters(node, |it| unsafe {
            sys::cuLaunchKernel(it.func, x, y, z, width, height, depth, shared, stream, it.kernelParams, it.extra)
        });
        check("cuLaunchKernel", result)
    }

    fn instantiate(&self, nodes: &[Node<Function>]) -> Result<Graph, Failure> {
        let mut template = ptr::null_mut();
        // SAFETY: the pointer is to a live handle.
        check("cuGraphCreate", unsafe { sys::cuGraphCreate(&mut template, 0) })?;
        let mut graph = Graph { template, nodes: Vec::new(), executable: ptr::null_mut() };
        for node in nodes {
            let (mut handle, before) = (ptr::null_mut(), graph.nodes.last());
            let (count, before) = (usize::from(before.is_some()), before.map_or(ptr::null(), ptr::from_ref));
            // SAFETY: see above; `before` points to so many nodes of this graph.
            let add = |it: &_| unsafe { sys::cuGraphAddKernelNode(&mut handle, template, before, count, it) };
            check("cuGraphAddKernelNode", with_parameters(node, add))?;
            graph.nodes.push(handle);
        }
        let mut executable = ptr::null_mut();
        // SAFETY: the pointer is to a live handle, and the graph is whole.
        check("cuGraphInstantiate", unsafe { sys::cuGraphInstantiateWithFlags(&mut executable, template, 0) })?;
        graph.executable = executable;
        Ok(graph)
    }

    fn patch(&self, graph: &Graph, position: usize, node: &Node<Function>) -> Result<(), Failure> {
        // SAFETY: see above; the node is of this graph. Replays that are queued already keep their arguments.
        let set = |it: &_| unsafe { sys::cuGraphExecKernelNodeSetParams(graph.executable, graph.nodes[position], it) };
        check("cuGraphExecKernelNodeSetParams", with_parameters(node, set))
    }

    fn replay(&self, graph: &Graph) -> Result<(), Failure> {
        // SAFETY: all its nodes have just been made those of pending launches.
        check("cuGraphLaunch", unsafe { sys::cuGraphLaunch(graph.executable, self.as_inner()) })
    }
}
