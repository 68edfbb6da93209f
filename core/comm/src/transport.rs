//! Messages between two ranks: what MPI and threads each provide.

/// What a message is for.
pub type Tag = u8;

/// A message that has arrived, and is still to be received.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// The rank that sent it.
    pub from: usize,
    /// What it is for.
    pub tag: Tag,
    /// Its number of words.
    pub len: usize,
}

/// What carries messages between ranks. Those from one rank to another arrive in order.
///
/// # Safety
/// The memory of [`Transport::send_in_place`] must be left alone once [`Transport::is_sending_in_place`]
/// has been false, and [`Transport::receive`] must write the envelope's words and no others.
pub unsafe trait Transport: Send + Sync {
    /// This rank, counted from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// Whether messages may lie in the device memory of the backend that `resource` names.
    fn reaches(&self, resource: &str) -> bool;

    /// Starts a message to another rank, without waiting for it to be received.
    fn send(&self, to: usize, tag: Tag, message: Vec<u64>);

    /// The same for words that stay where they are.
    ///
    /// # Safety
    /// `source` must address `len` words that the transport reaches, which neither change nor go away
    /// until it is closed or no longer [sending in place](Transport::is_sending_in_place).
    unsafe fn send_in_place(&self, to: usize, tag: Tag, source: *const u64, len: usize);

    /// Whether any such send is still under way.
    fn is_sending_in_place(&self) -> bool;

    /// The first message from a rank, or with a tag, or of all. It does not wait.
    fn probe(&self, from: Option<usize>, tag: Option<Tag>) -> Option<Envelope>;

    /// Passes the time until [`Transport::probe`] may have another answer.
    fn idle(&self);

    /// Takes the message that was just probed.
    ///
    /// # Safety
    /// `target` must address `envelope.len` words that the transport reaches and nothing else uses.
    unsafe fn receive(&self, envelope: Envelope, target: *mut u64);

    /// Finishes the sends and gives up its resources. It is called once, after the last message.
    fn close(&self);
}
