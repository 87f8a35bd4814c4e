mod accidents;
mod control;
mod interrupts;
mod limits;
mod parallel;
mod policies;
mod streams;
mod subgraphs;
