// server-everything listens on every interface and has no option for it. Preloading this keeps it on loopback.
const net = require("node:net");
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", ...rest.filter((item) => typeof item === "function"));
};
