//! A stand-in for the shop's own systems: fixed orders, and a bank that is a folder.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use serde::Serialize;

pub const CUSTOMERS: [&str; 2] = ["ada", "bo"];

#[derive(Serialize)]
pub struct Order {
    pub id: &'static str,
    #[serde(skip)]
    customer: &'static str,
    pub item: &'static str,
    pub cents: u32,
}

static ORDERS: [Order; 3] = [
    Order {
        id: "A1",
        customer: "ada",
        item: "kettle",
        cents: 3900,
    },
    Order {
        id: "A2",
        customer: "ada",
        item: "lamp",
        cents: 2450,
    },
    Order {
        id: "B1",
        customer: "bo",
        item: "chair",
        cents: 8900,
    },
];

impl Order {
    /// The order with this id, whoever placed it.
    pub fn find(id: &str) -> Option<&'static Self> {
        ORDERS.iter().find(|order| order.id == id)
    }
}

pub struct Shop {
    payments: PathBuf,
}

impl Shop {
    pub fn open(payments: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&payments).map(|()| Self { payments })
    }

    pub fn orders_of(&self, customer: &str) -> impl Iterator<Item = &'static Order> {
        ORDERS
            .iter()
            .filter(move |order| order.customer == customer)
    }

    /// Pays once for each order. A repeat with the same `key` succeeds without paying.
    pub fn pay_back(&self, order: &Order, key: &str) -> io::Result<()> {
        let receipt = self.payments.join(order.id);
        match File::create_new(&receipt) {
            Ok(mut file) => file.write_all(key.as_bytes()),
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            Err(_) if fs::read_to_string(receipt)? == key => Ok(()),
            Err(_) => Err(io::Error::other("this order has been refunded already")),
        }
    }
}
