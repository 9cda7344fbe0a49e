/* pqxx PORT   See ../driver.h for what these programs read and print. */
#include <iostream>
#include <pqxx/pqxx>

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    pqxx::connection connection(std::string("host=127.0.0.1 user=postgres dbname=postgres port=") +
                                argv[1]);

    for (std::string sql; std::getline(std::cin, sql);) {
        try {
            pqxx::work transaction(connection);
            pqxx::result rows = transaction.exec(sql);
            transaction.commit();
            for (const auto &row : rows)
                std::cout << row[0].c_str() << '\n';
            std::cout << "ok" << std::endl;
        } catch (const std::exception &error) {
            std::cerr << error.what() << '\n';
            std::cout << "error" << std::endl;
        }
    }
}
