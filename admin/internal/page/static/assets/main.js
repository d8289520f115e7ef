document.body.append("kvmap");
