//! The model's constants that no microbenchmark gives.

/// How well kernels use a device. Arrays are by kind of kernel: plain, marching and streaming.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub struct Calibration {
    /// The registers of a thread beyond its live values, and those for each of them.
    pub(super) base_registers: [f64; 3],
    pub(super) registers_per_word: [f64; 3],
    /// Those for each column that a rule redirects, and for each word that an unrolled iteration loads.
    pub(super) registers_per_rule: f64,
    pub(super) unrolled_registers: f64,
    /// How many times the registers that it needs a compiler takes when it may.
    pub(super) greed: f64,
    /// The spilled bytes that cost nothing, since they are off the main path.
    pub(super) free_spill: [f64; 3],
    /// How often a spilled word is moved on an iteration.
    pub(super) spill_moves: [f64; 3],
    /// The moves grow with this power of the bytes.
    pub(super) spill_power: f64,
    /// The share of those moves that reaches the L2 cache.
    pub(super) spill_writes: f64,
    /// What each kind of work takes, as a multiple of its time in a microbenchmark.
    pub(super) memory: [f64; 3],
    pub(super) stores: f64,
    pub(super) l2: f64,
    pub(super) cache: [f64; 3],
    /// In bytes, for each thread.
    pub(super) shifted_load: f64,
    pub(super) shared: f64,
    pub(super) arithmetic: f64,
    pub(super) instructions: [f64; 3],
    /// The extra instructions of an iteration near a border, as a share of the others.
    pub(super) masks: f64,
    /// The instructions of an iteration that fit the instruction cache, and what missing it multiplies them by.
    pub(super) code_size: f64,
    pub(super) code_misses: f64,
    /// The bytes at which half of the reads miss a cache, as a multiple of its size.
    pub(super) read_only_share: f64,
    pub(super) l2_share: f64,
    pub(super) ends_share: [f64; 3],
    /// The same for grids that are small enough to stay in the L2 cache.
    pub(super) resident_share: f64,
    /// The share of a halo that is not found in the L2 cache.
    pub(super) halo_misses: [f64; 3],
    /// The iterations after which half of a halo is missed.
    pub(super) drifting_iterations: [f64; 3],
    /// What copies to planes add to the traffic, as a share of their bytes; and what each halving of an access adds.
    pub(super) copies: f64,
    pub(super) narrow_access: [f64; 3],
    /// The share of the arithmetic latency that a lone warp waits for each instruction.
    pub(super) dependence: [f64; 3],
    /// How many such latencies a branch adds. Plain kernels have warps enough to hide them.
    pub(super) branch_wait: [f64; 3],
    /// The waits for memory on an iteration: for the first loads, and for each batch that fills the free registers.
    pub(super) first_wait: [f64; 3],
    pub(super) halo_wait: f64,
    pub(super) later_wait: f64,
    /// What each batch after the first adds to that.
    pub(super) crowded_wait: [f64; 3],
    /// Those for each select. The compiler has few flags, and then issues loads one by one among the arithmetic.
    pub(super) select_wait: [f64; 3],
    /// Those for each further grid, in a kernel with no barrier and in one whose warps wait together.
    pub(super) grid_wait: f64,
    pub(super) grid_wait_at_barrier: f64,
    /// The waits for memory before a block's first iteration.
    pub(super) start_wait: [f64; 3],
    pub(super) copy_wait: f64,
    pub(super) barrier: f64,
    /// The exponents of the norms that overlap the units' times, and their total with the waits.
    pub(super) unit_overlap: f64,
    pub(super) wait_overlap: [f64; 3],
    /// What barriers cost a wave, in blocks.
    pub(super) lockstep: [f64; 3],
    /// The share of a wave that the last blocks run for alone.
    pub(super) tail: [f64; 3],
    /// The share of a wave that tiles at a border finish late by.
    pub(super) late_tiles: f64,
    /// How much longer such a tile waits, and for each 100 bytes spilled.
    pub(super) border_wait: f64,
    pub(super) border_spill: f64,
    /// What each doubling of a chunk adds to the time of memory.
    pub(super) drift: [f64; 3],
    pub(super) launch: f64,
    /// What each of a [profile's burdens](super::Profile::burdens) adds to its time, as a share.
    pub(super) burdens: [f64; 4],
}

impl Calibration {
    /// Those that plans are chosen by. `bench fit` prints others in this form; see docs/tuning.md.
    pub const FITTED: Calibration = Calibration {
        base_registers: [20.9, 26.9, 25.0],
        registers_per_word: [0.682, 1.14, 1.15],
        greed: 1.16,
        free_spill: [7.93, 3.55, 23.5],
        spill_moves: [1.08, 1.32, 1.72],
        memory: [0.896, 0.796, 0.979],
        stores: 1.13,
        l2: 0.72,
        cache: [1.08, 0.71, 0.324],
        shifted_load: 0.957,
        shared: 0.961,
        arithmetic: 1.06,
        instructions: [1.18, 1.09, 1.04],
        masks: 0.666,
        code_size: 4350.0,
        code_misses: 0.766,
        read_only_share: 1.99,
        l2_share: 0.408,
        ends_share: [0.714, 2.53, 0.714],
        halo_misses: [0.0189, 0.0566, 0.0484],
        dependence: [1.67, 0.375, 0.409],
        branch_wait: [0.0, 22.0, 22.0],
        first_wait: [2.45, 1.24, 0.456],
        halo_wait: 0.231,
        later_wait: 1.99,
        crowded_wait: [0.0, 1.1, 0.0],
        select_wait: [0.0, 0.092, 0.0],
        start_wait: [0.369, 0.759, 6.89],
        copy_wait: 1.9,
        barrier: 0.571,
        unit_overlap: 4.18,
        wait_overlap: [8.56, 2.07, 4.06],
        tail: [1.44, 0.0274, 0.0751],
        late_tiles: 0.0954,
        drift: [0.00457, 0.0316, 0.00206],
        launch: 1.25,
        registers_per_rule: 0.975,
        unrolled_registers: 0.111,
        spill_writes: 0.309,
        resident_share: 2.07,
        drifting_iterations: [914.0, 254.0, 3600.0],
        copies: 0.0311,
        narrow_access: [0.0375, 0.068, 0.0209],
        lockstep: [0.101, 0.217, 0.198],
        border_wait: 0.487,
        border_spill: 0.0353,
        grid_wait: 0.118,
        grid_wait_at_barrier: 0.407,
        spill_power: 0.82,
        burdens: [0.0913, 0.172, 0.5, 0.08],
    };
}
